"""The names by which a user may ask for coefficients, in whatever order factors are written."""

import re
from collections.abc import Sequence
from functools import cached_property

from lineal.design import Coded
from lineal.moments import Coding

_WITHIN_A_NAME = re.compile(r"[\w.\[:(]")
"""A name that one of these follows is only the start of a longer one."""


class TermNames:
    """The terms and coefficients of one model, by name."""

    def __init__(self, coding: Coding) -> None:
        self._coding = coding
        terms = zip(coding.basis.plan.terms, coding.spans, strict=True)
        self.columns = {term.name: list(span) for term, span in terms}
        """The columns that each name stands for: a coefficient's own, or all those of a term."""
        self.columns |= {name: [j] for j, name in enumerate(coding.names)}

    @cached_property
    def interactions(self) -> dict[str, tuple[str, ...]]:
        """For each name that is a product, such as ``x:g[b]``, its parts in sorted order."""
        coding = self._coding
        plan = coding.basis.plan
        found = {}
        for term in () if plan.is_plain else plan.terms:
            if len(term.factors) < 2:
                continue
            found[term.name] = [
                plan.categories[each.category].name if isinstance(each, Coded) else each.name
                for each in term.factors
            ]
            for column in coding.parts(term):
                parts = list(map(coding.part_name, column))
                found[":".join(parts)] = parts
        return {name: tuple(sorted(parts)) for name, parts in found.items()}

    def find(self, typed: str) -> list[int]:
        """The columns of that name, however it is spaced or ordered; none if it is not known."""
        if typed in self.columns:
            return self.columns[typed]
        squeezed = without_spaces(typed)
        for name, own in self.columns.items():
            if without_spaces(name) == squeezed:
                return own
        for name, parts in self.interactions.items():
            if _is_product(squeezed, list(map(without_spaces, parts))):
                return self.columns[name]
        return []

    def interaction_at(self, text: str, start: int) -> tuple[str, int] | None:
        """The interaction that is written there with its parts in any order, and where it ends."""
        ends = [i + 1 for i in range(start, len(text)) if not text[i].isspace()]
        rest = without_spaces(text[start:])
        for name, spaced_parts in self.interactions.items():
            parts = list(map(without_spaces, spaced_parts))
            length = len(":".join(parts))
            if _is_product(rest[:length], parts) and not _WITHIN_A_NAME.match(rest, length):
                return name, ends[length - 1]
        return None


def without_spaces(text: str) -> str:
    return "".join(text.split())


def _is_product(text: str, parts: Sequence[str]) -> bool:
    """Whether the text is these parts, in some order, with colons between."""
    if len(parts) == 1:
        return text == parts[0]
    return any(
        _is_product(text[len(part) + 1 :], [*parts[:i], *parts[i + 1 :]])
        for i, part in enumerate(parts)
        if text.startswith(f"{part}:")
    )
