"""Says in a few lines what became of many fits."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from lineal.manyfits.collection import Collection
from lineal.model import Model
from lineal.model.fit_status import OK, STATUSES
from lineal.solvers.direct.normal import with_redundancy_notes
from lineal.support.messages import Message, counted, listing, printable
from lineal.text.equation import equation
from lineal.text.grid import Grid

_MOST_SHOWN = 10
_LONGEST_KEY = 30
_LONGEST_EQUATION = 50
"""With the key and a status, a line then has at most about 100 characters."""
_MOST_NAMED = 3
"""The keys that a warning names before it says how many more there are."""


def collection_text(collection: Collection) -> str:
    """A count of each status, then the first few equations."""
    counts = np.bincount(collection.statuses, minlength=len(STATUSES))
    tally = [f"{count:,} {name}" for name, count in zip(STATUSES, counts, strict=True) if count]
    lines = [f"{collection.formula}, by {', '.join(collection.keys.columns)}: {', '.join(tally)}"]

    shown = collection.members[:_MOST_SHOWN].tolist()
    rows = [
        (_shortened(_key_text(collection, row), _LONGEST_KEY), _outcome(collection, member))
        for row, member in enumerate(shown)
    ]
    lines += ["  " + line for line in Grid.of_rows(rows, ["left", "left"]).lines()]
    if more := len(collection.members) - len(shown):
        lines.append(f"  … and {more:,} more; see table()")
    if collection.n_dropped:
        lines.append(f"{counted(collection.n_dropped, 'row')} dropped for missing values")
    return "\n".join(map(printable, lines))


def _outcome(collection: Collection, member: int) -> str:
    """A member's equation if it has one, and its status unless that is ``ok``."""
    parts = []
    if collection.has_fit[member]:
        parts.append(_shortened(equation(collection.model(member).solution), _LONGEST_EQUATION))
    status = collection.statuses[member]
    if status != OK:
        parts.append(f"({STATUSES[status]})")
    return "  ".join(parts)


def collection_warnings(collection: Collection) -> Iterator[str]:
    """One warning for all the refusals and one for all the cautions, each quoting the first."""
    if collection.refusals:
        subject, first = _subject(collection, collection.refusals)
        yield f"There is no fit for {subject}: " + collection.refusals[first]
    cautions = {
        member: texts
        for holder in collection.holders
        for member, model in holder.models_to_warn_of()
        if (texts := _cautions(collection, member, model))
    }
    if cautions:
        subject, first = _subject(collection, cautions)
        sentences = [" " + text for text in cautions[first]]
        yield Message(f"There are cautions in the notes of {subject}:", *sentences)


def _cautions(collection: Collection, member: int, model: Model) -> list[str]:
    """The notes that one fit would warn of, but for those that a group's status already tells."""
    texts = [note.text for note in model.notes if note.warn]
    status_tells = not collection.of_responses and collection.statuses[member] != OK
    if not status_tells or not model.solution.factorization:
        return texts
    redundancy_notes = with_redundancy_notes(replace(model.solution, notes=())).notes
    told = {note.text for note in redundancy_notes}
    return [text for text in texts if text not in told]


def _subject(collection: Collection, members: Iterable[int]) -> tuple[str, int]:
    """How a warning names these members, and which of them has the first key."""
    noun = collection.keys.columns[0] if collection.of_responses else "group"
    rows = np.flatnonzero(np.isin(collection.members, list(members))).tolist()
    first = int(collection.members[rows[0]])
    named = [_key_text(collection, row) for row in rows[:_MOST_NAMED]]
    if len(rows) == 1:
        return f"the {noun} {named[0]}", first
    only_counted = [""] * (len(rows) - len(named))
    keys = listing(named + only_counted, _MOST_NAMED)
    return f"{len(rows):,} {noun}s ({keys}). For {named[0]}", first


def _key_text(collection: Collection, row: int) -> str:
    return printable(", ".join(map(str, collection.keys.row(row))))


def _shortened(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"
