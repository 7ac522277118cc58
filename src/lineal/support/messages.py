"""Numbers, names and options in text, for every layer.

The library, the estimators and the command line each spell an option their own way, and some
cannot set it at all. So a message keeps the options that it names as data, and `spell` writes it
out for one of those fronts. Build a message with ``+``: an f-string would keep only its text.

>>> message = "It is too wide. " + advice("use " + option("solver", "lsmr"), "drop a term")
>>> print(message)
It is too wide. Use solver="lsmr", or drop a term.
>>> spell(message, lambda option: f"--{option.name} {option.value}")
'It is too wide. Use --solver lsmr, or drop a term.'
>>> spell(message, lambda option: None)
'It is too wide. Drop a term.'
"""

import difflib
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from lineal.pickles import Pickled


class Option(NamedTuple):
    """An option, function or class that a message names."""

    name: str
    """Its name in the library, such as ``solver``."""
    value: str | None
    """The value to give it, without quotes; None where the message names no value."""
    text: str
    """How the library spells it."""


class Advice(NamedTuple):
    """A sentence that offers some remedies. A front shows those that its user can follow."""

    remedies: tuple[str, ...]
    """Alternatives, each a clause that starts in lower case."""


Front = Callable[[Option], str | None]
"""How one front spells an option; None if its user cannot set that."""


def as_keyword(option: Option) -> str:
    """The library's own `Front`, whose user can set every option."""
    return option.text


class Message(Pickled, str):
    """Text in the library's spelling, which remembers its `parts` for the other fronts."""

    parts: tuple[str | Option | Advice, ...]
    """Plain text, options and advice, in the order in which they are written."""

    def __new__(cls, *parts: str | Option | Advice) -> "Message":
        flat = tuple(p for part in parts for p in getattr(part, "parts", [part]))
        message = super().__new__(cls, _written(flat, as_keyword))
        message.parts = flat
        return message

    def __add__(self, other: str) -> "Message":
        return Message(self, other)

    def __radd__(self, other: str) -> "Message":
        return Message(other, self)

    def _plain(self) -> list[Any]:
        """The parts as JSON values: text, an option's three fields, or advice under a key."""

        def plain(part: str | Option | Advice) -> Any:
            if isinstance(part, Advice):
                return {"advice": [Message(remedy)._plain() for remedy in part.remedies]}
            return part if isinstance(part, str) else list(part)

        return list(map(plain, self.parts))

    @classmethod
    def _from_plain(cls, parts: list[Any]) -> "Message":
        def part(saved: Any) -> str | Option | Advice:
            if isinstance(saved, dict):
                return Advice(tuple(map(cls._from_plain, saved["advice"])))
            return saved if isinstance(saved, str) else Option(*saved)

        return cls(*map(part, parts))


def option(name: str, value: object = None, *, text: str | None = None) -> Message:
    """Names an option. The library spells it ``name=value``, unless `text` says otherwise.

    >>> option("where"), option("tol", 0), option("newey_west", text="NeweyWest(lags)")
    ('where=', 'tol=0', 'NeweyWest(lags)')
    """
    shown = None if value is None else str(value)
    quoted = f'"{value}"' if isinstance(value, str) else shown or ""
    return Message(Option(name, shown, text or f"{name}={quoted}"))


def advice(*remedies: str) -> Message:
    """A sentence made of these alternatives, each a clause that starts in lower case."""
    return Message(Advice(remedies))


def spell(message: str, front: Front) -> str:
    """The message as `front` writes it. Plain text, and so all of the user's own, is untouched."""
    return _written(getattr(message, "parts", [message]), front)


def message_of(problem: BaseException) -> str:
    """The message of an error or a warning, with its options. ``str`` would lose them."""
    given = problem.args[0] if problem.args else None
    return given if isinstance(given, Message) else str(problem)


def _written(parts: Iterable[str | Option | Advice], front: Front) -> str:
    """The parts as one text. Advice of which the front can follow nothing is left out."""
    text = ""
    for part in parts:
        if isinstance(part, Option):
            text += front(part) or part.text
        elif not isinstance(part, Advice):
            text += part
        elif remedies := [spell(r, front) for r in part.remedies if _can_follow(r, front)]:
            *others, last = remedies
            sentence = f"{', '.join(others)}, or {last}" if others else last
            text += f"{sentence[0].upper()}{sentence[1:]}."
        else:
            text = text.rstrip(" ")
    return text


def _can_follow(remedy: str, front: Front) -> bool:
    """Whether the front's user can set every option that the remedy names."""
    return all(front(part) for part in getattr(remedy, "parts", ()) if isinstance(part, Option))


@dataclass(frozen=True)
class Note:
    """Something that the reader of a summary should know."""

    text: str
    """One or more whole sentences."""
    warn: bool = False
    """Whether it is also given as a warning when the model is fitted."""


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence that suggests the nearest known name, with a leading space; empty if none is."""
    folded = {candidate.casefold(): candidate for candidate in known}
    nearest = difflib.get_close_matches(name.casefold(), folded, n=1)
    return f" Did you mean {folded[nearest[0]]!r}?" if nearest else ""


def listing(names: Sequence[str], most: int = 5) -> str:
    """``a``, ``a and b``, ``a, b and 7 more``."""
    if len(names) > most:
        return f"{', '.join(names[: most - 1])} and {len(names) - most + 1:,} more"
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def counted(count: int, one: str, several: str | None = None) -> str:
    """``1 row``, ``2,000 rows``. Give `several` where the plural is not `one` with an s."""
    return f"{count:,} {one if count == 1 else several or one + 's'}"


def printable(text: str) -> str:
    """Spells out control characters, so that a label cannot move the cursor or start a line."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def number(value: float, digits: int = 6) -> str:
    """At most `digits` significant digits, with an exponent only where that is shorter."""
    if math.isnan(value):
        return "-"
    # Adding 0 turns -0 into 0.
    mantissa, _, exponent = f"{value + 0.0:.{digits}g}".partition("e")
    if exponent and 0 < int(exponent) < digits + 2:
        return f"{value:.0f}"
    return f"{mantissa}e{int(exponent)}" if exponent else mantissa


def p_value(value: float) -> str:
    """A p-value with four decimals, or with one significant digit if it is smaller."""
    if math.isnan(value):
        return "-"
    if value < 1e-16:
        return "<1e-16"
    return number(value, 1) if value < 1e-4 else f"{value:.4f}"
