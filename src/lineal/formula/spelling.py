"""Writes a syntax tree in its one canonical spelling, which parses back to the same tree."""

import math

from lineal.formula import nodes
from lineal.formula.functions import TRIGONOMETRIC, UNBOUNDED
from lineal.formula.nodes import Level, Node, Value
from lineal.formula.tokens import is_plain_name

_RESERVED = frozenset({"and", "or", "not", "in", "True", "False", "np.pi", "numpy.pi"})


def spell_name(name: str) -> str:
    """A column's name as a formula must write it: bare, in backticks, or in ``Q()``."""
    if is_plain_name(name) and name not in _RESERVED:
        return name
    if name and name.isprintable() and "`" not in name:
        return f"`{name}`"
    return f"Q({spell_value(name)})"


def spell_value(value: Value) -> str:
    """A literal value, with text in double quotes."""
    if not isinstance(value, str):
        return repr(value)
    return '"' + "".join('\\"' if char == '"' else repr(char)[1:-1] for char in value) + '"'


def spell(node: Node, least: int = Level.OR, in_angle: bool = False) -> str:
    """The node's text, in parentheses if it binds more loosely than `least`.

    `in_angle` says that it stands inside ``sin`` or ``cos``, where ``pi`` is the number.
    """
    match node:
        case nodes.Column(name):
            return "`pi`" if in_angle and name == "pi" else spell_name(name)
        case nodes.Constant(value):
            text = "pi" if in_angle and value == math.pi else spell_value(value)
        case nodes.RowNumber():
            return "row()"
        case nodes.Call(function):
            text = f"{function}({_arguments(node, in_angle or function in TRIGONOMETRIC)})"
        case nodes.Negation(operand):
            text = "-" + spell(operand, Level.SIGN, in_angle)
        case nodes.Not(operand):
            text = "not " + spell(operand, Level.NOT, in_angle)
        case nodes.Membership(operand, values, negated):
            listed = ", ".join(map(spell_value, values))
            word = "not in" if negated else "in"
            text = f"{spell(operand, Level.SUM, in_angle)} {word} [{listed}]"
        case nodes.Chain(Level.POWER, (base, exponent)):
            text = f"{spell(base, Level.ATOM, in_angle)}**{spell(exponent, Level.SIGN, in_angle)}"
        case nodes.Chain(level, operands, operators):
            parts = [spell(operands[0], level + 1, in_angle)]
            for operator, operand in zip(operators, operands[1:], strict=True):
                parts += operator, spell(operand, level + 1, in_angle)
            text = " ".join(parts)
    return f"({text})" if nodes.level_of(node) < least else text


def _arguments(call: nodes.Call, in_angle: bool) -> str:
    """What stands between a call's parentheses."""
    first, *rest = (spell(each, Level.OR, in_angle) for each in nodes.children(call))
    if call.function == "cut":
        rest = [f"[{', '.join(rest)}]"]
    elif call.function == "sunab":
        # This names the term's coefficients, so it leaves the options out, as C(g) does.
        rest = rest[:1]
    elif call.function == "date":
        rest = [f"origin={text}" for text in rest]
    elif call.function == "clip":
        # A limit is named only if the other is left out.
        limits = zip(UNBOUNDED.items(), call.arguments, rest, strict=True)
        given = [f"{name}={text}" for (name, end), at, text in limits if at != nodes.Constant(end)]
        rest = rest if len(given) == 2 else given
    return ", ".join([first, *rest])
