"""Operators and functions of floats in SQL, with NumPy's answers where a database has others.

A database may stop at 1 / 0 or log(0). Here those are infinite, since ``clip`` or a comparison can
still use them. Whatever NumPy makes NaN is NaN or NULL.
"""

import math
import sys
from typing import NamedTuple

from lineal.sql.dialect import Dialect
from lineal.sql.syntax import case, checked, literal

WHOLE_FLOATS = 2**53
"""From here on, a float cannot hold every whole number."""
_LARGEST_EXPONENT = math.log(sys.float_info.max)
_LEAST_EXPONENT = math.log(sys.float_info.min)
"""Past these, exp() leaves the range of a float, which some databases take for an error."""
_SPLITTER = 2**27 + 1
"""Veltkamp's constant, which cuts a float into two halves whose products are exact."""
_ASINH_IS_X = 1e-5
_ASINH_IS_LOG = 1e8
"""Below the first, asinh(x) is x to 11 digits. Above the second, it is log(2x) to 16."""


class Operand(NamedTuple):
    """The right side of an operator."""

    sql: str
    constant: float | None = None
    """Its value, if that is the same in every row."""

    @property
    def is_count(self) -> bool:
        """Whether it is a constant among 1, 2, 3 and so on."""
        return self.constant is not None and self.constant > 0 and self.constant % 1 == 0


class Arithmetic:
    """Each method takes SQL whose value is a float. A database's NaN is above every number."""

    def __init__(self, dialect: Dialect) -> None:
        self._dialect = dialect
        self._call = dialect.call

    def product(self, first: str, steps: list[tuple[str, Operand]]) -> str:
        """Steps of ``*``, ``/``, ``//``, ``%`` and ``**``, from left to right."""
        run = first  # Without parentheses, as SQLite parses only some dozens within each other.
        for symbol, operand in steps:
            if symbol == "*":
                run = checked(f"{run} * {operand.sql}")
            elif symbol == "/":
                run = checked(f"{run} {self._over(operand)}")
            else:
                operation = {"//": self._quotient, "%": self._remainder, "**": self._power}[symbol]
                run = operation(run if run is first else f"({run})", operand)
        return f"({run})"

    def _over(self, divisor: Operand) -> str:
        """What follows a number to divide it. Dividing by 0 multiplies it by infinity."""
        b = divisor.sql
        if divisor.constant:
            return f"/ {b}"
        safe = case([(f"{b} = 0", "1")], b)
        return f"/ {safe} * {case([(f'{b} = 0', self._dialect.infinity())], '1')}"

    def _quotient(self, a: str, divisor: Operand) -> str:
        """a // b. The quotient may round up to a whole number: 1 / 0.1 is 10, but 1 // 0.1 is 9."""
        rounded = self.floor(f"({a} {self._over(divisor)})")
        if divisor.is_count:
            return rounded
        is_over = f"{self._rest(a, divisor)} * {divisor.sql} < 0"
        return f"({rounded} - {case([(is_over, '1')], '0')})"

    def _remainder(self, a: str, divisor: Operand) -> str:
        """a % b, with the sign of b. It is NULL where a is too large to have one that is exact."""
        b = divisor.sql
        rest = self._rest(a, divisor)
        if not divisor.is_count:
            rest = f"({rest} + {case([(f'{rest} * {b} < 0', b)], '0')})"
        size = a if divisor.is_count else f"({a} / NULLIF({b}, 0))"
        return case([(f"{self._call('abs', size)} < {literal(WHOLE_FLOATS)}", rest)])

    def _rest(self, a: str, divisor: Operand) -> str:
        """a - q b for q = floor(a / b), with the product's rounding put back (Dekker 1971)."""
        b = divisor.sql
        q = self.floor(f"({a} / {b if divisor.constant else f'NULLIF({b}, 0)'})")
        if divisor.is_count:
            return f"({a} - {q} * {b})"
        q_high, q_low = _halves(q)
        b_high, b_low = _halves(b)
        rounding = f"{q_high} * {b_high} - {q} * {b} + {q_high} * {b_low} + {q_low} * {b_high}"
        return checked(f"({a} - {q} * {b} - ({rounding} + {q_low} * {b_low}))")

    def _power(self, a: str, exponent: Operand) -> str:
        b = exponent.sql
        power = self._call("power", a, b)
        if exponent.is_count:
            return power
        is_pole = f"{a} = 0 AND {b} < 0"
        is_real = f"{a} >= 0 OR {b} = {self.floor(b)}"
        return case([(is_pole, self._dialect.infinity()), (is_real, power)])

    def function(self, name: str, x: str) -> str:
        """A function of the formula language that takes one number."""
        match name:
            case "log":
                return self._logarithm(x, self._call("ln", x))
            case "log2" | "log10":
                return self._logarithm(x, self._in_base(x, int(name.removeprefix("log"))))
            case "log1p":
                return self._log1p(x)
            case "sqrt":
                return case([(f"{x} >= 0", self._call("sqrt", x))])
            case "exp":
                is_tiny = f"{x} < {literal(_LEAST_EXPONENT)}"
                is_huge = f"{x} > {literal(_LARGEST_EXPONENT)}"
                ends = [(is_tiny, "0"), (is_huge, f"{x} * {self._dialect.infinity()}")]
                return case(ends, self._call("exp", x))
            case "sin" | "cos":
                is_finite = f"{self._call('abs', x)} <= {literal(sys.float_info.max)}"
                return case([(is_finite, self._call(name, x))])
            case "asinh":
                return self._asinh(x)
            case "abs" | "floor":
                return self._call(name, x)
        raise self._dialect.refusal(f"{name}()")

    def _logarithm(self, x: str, of_positive: str) -> str:
        return case([(f"{x} > 0", of_positive), (f"{x} = 0", self._dialect.infinity(-1))])

    def _in_base(self, x: str, base: int) -> str:
        """The logarithm of a positive x. It is whole at a power of the base, as floor() needs."""
        if self._dialect.has(f"log{base}"):
            return self._call(f"log{base}", x)
        ratio = f"({self._call('ln', x)} / {literal(math.log(base))})"
        whole = self.floor(f"({ratio} + 5e-1)")
        return case([(f"{self._call('power', literal(base), whole)} = {x}", whole)], ratio)

    def _log1p(self, x: str) -> str:
        """For u = 1 + x as it was rounded, log(u) x / (u - 1) keeps the digits of a small x."""
        u = f"(1 + {x})"
        plain = self._call("ln", u)
        corrected = f"{plain} * ({x} / ({u} - 1))"
        return self._logarithm(u, case([(f"{u} = 1", x), (f"{x} < 1", corrected)], plain))

    def _asinh(self, x: str) -> str:
        if self._dialect.has("asinh"):
            return self._call("asinh", x)
        size = self._call("abs", x)
        root = self._call("sqrt", f"({x} * {x} + 1)")
        of_large = f"{self._call('ln', size)} + {literal(math.log(2))}"
        ends = [
            (f"{size} < {literal(_ASINH_IS_X)}", size),
            (f"{size} > {literal(_ASINH_IS_LOG)}", of_large),
        ]
        of_size = case(ends, self._call("ln", f"({size} + {root})"))
        return f"({case([(f'{x} < 0', '-1')], '1')} * {of_size})"

    def floor(self, x: str) -> str:
        return self._call("floor", x)

    def rounded(self, x: str, digits: int) -> str:
        """A half goes to the even neighbour, where SQL's ROUND would go away from 0."""
        if not digits:
            return self._nearest(x)
        there, back = "*/" if digits > 0 else "/*"
        scale = literal(10.0 ** abs(digits))
        return f"({self._nearest(f'({x} {there} {scale})')} {back} {scale})"

    def _nearest(self, x: str) -> str:
        if self._dialect.has("rint"):
            return self._call("rint", x)
        below = self.floor(x)
        even = f"2 * {self.floor(f'({x} / 2 + 5e-1)')}"
        sides = [(f"{x} - {below} < 5e-1", below), (f"{x} - {below} > 5e-1", f"{below} + 1")]
        return case(sides, even)


def _halves(x: str) -> tuple[str, str]:
    """The upper and the lower bits of a float, which add up to it."""
    scaled = f"{_SPLITTER} * {x}"
    high = checked(f"({scaled} - ({scaled} - {x}))")
    return high, f"({x} - {high})"
