"""Decides, once for a whole set of files, which labelled columns are categories.

A column is one only if every value in every file has a label. If each file decided for itself, the
same code would be a label in one and a number in the next.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from typing import Any, NamedTuple

from lineal.formula.stored import Code, ValueLabels, spell_code
from lineal.sources.files.stat_file import PROGRAMS, StatFile, open_stat_file
from lineal.sources.files.unpack import Opened
from lineal.sources.names import AS_WRITTEN, fold, quote


class Labelling(NamedTuple):
    """How one file's column is labelled."""

    labels: Mapping[Code, str]
    """The label of each code."""
    is_category: bool
    """Whether it is delivered as labels. If not, it is delivered as its codes."""
    stored: ValueLabels | None
    """The labels of the whole set; None if its files disagree about their codes."""


class LabelSurvey:
    """The value labels of a set of files. `others` opens, in turn, all the files but the named."""

    def __init__(self, others: Callable[[str], Any]) -> None:
        self._others = others
        self._is_done = False
        self._labels: dict[str, dict[Code, str]] = defaultdict(dict)
        """For each column, by its folded name, the first label that was found for each code."""
        self._disputed: set[str] = set()
        """The columns in which two files give one code different labels, or one label two codes."""
        self._values: dict[str, set[Code]] = defaultdict(set)
        """For each column, its values, as far as the first that has no label."""

    def labelling(self, file: StatFile, key: str) -> Labelling | None:
        """None if the column has no labels. The first call surveys the whole set."""
        if not self._is_done:
            self._survey(file)
        column = fold(key)
        shared = self._labels.get(column)
        if not shared or key.endswith(AS_WRITTEN):
            return None
        wanted = file.file.wanted
        is_complete = self._values[column] <= shared.keys()
        is_category = key not in wanted.numbers and (is_complete or key in wanted.text)
        if column in self._disputed:
            return Labelling(_distinct(file.labels(key) or shared), is_category, None)
        labels = _distinct(shared)
        return Labelling(labels, is_category, ValueLabels(tuple(labels.values()), tuple(labels)))

    def _survey(self, first: StatFile) -> None:
        self._for_each(first, self._add_labels)
        if any(self._labels.values()):
            self._for_each(first, self._add_values)
        self._is_done = True

    def _for_each(self, first: StatFile, action: Callable[[StatFile], None]) -> None:
        action(first)
        others: Iterable[Opened]
        with closing(self._others(first.file.name)) as others:
            for other in others:
                if other.format in PROGRAMS:
                    with open_stat_file(other) as file:
                        action(file)

    def _add_labels(self, file: StatFile) -> None:
        for key in file.keys:
            known, own = self._labels[fold(key)], file.labels(key)
            clash = _first_clash(known, own)
            if clash is not None and fold(key) not in self._disputed:
                self._disputed.add(fold(key))
                file.file.note(
                    f"In column {quote(key)} of {file.file.name}, the code {spell_code(clash)} is "
                    f"labelled {quote(own[clash])}, unlike in the files before it. As a category "
                    "it goes by its labels, and in arithmetic by its codes. If they mean the same, "
                    "label the files alike."
                )
            known.update({code: label for code, label in own.items() if code not in known})

    def _add_values(self, file: StatFile) -> None:
        """Look for a value without a label, in each column where that would decide anything."""
        settled = file.file.wanted.numbers | file.file.wanted.text

        def is_open(key: str) -> bool:
            labels = self._labels[fold(key)]
            return bool(labels) and self._values[fold(key)] <= labels.keys()

        keys = [key for key in file.keys if key not in settled and is_open(key)]
        for chunk in file.chunks(keys) if keys else ():
            for key in filter(is_open, keys):
                self._values[fold(key)].update(chunk[key].drop_nulls().unique())
            if not any(map(is_open, keys)):
                break


def _first_clash(known: Mapping[Code, str], own: Mapping[Code, str]) -> Code | None:
    """A code of one file whose label, or whose label's code, differs from the earlier files'."""
    known_labels = set(known.values())
    for code, label in own.items():
        if known.get(code, label) != label or (code not in known and label in known_labels):
            return code
    return None


def _distinct(labels: Mapping[Code, str]) -> dict[Code, str]:
    """In the order of the codes. Codes that share a label stay apart, as ``label (code)``."""
    counts = Counter(labels.values())
    codes = sorted(labels, key=lambda code: (isinstance(code, str), code))
    return {
        code: labels[code] if counts[labels[code]] == 1 else f"{labels[code]} ({spell_code(code)})"
        for code in codes
    }
