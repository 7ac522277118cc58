"""Says in a few lines what became of many fits."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from lineal.messages import Message, counted, listing, printable
from lineal.model.collection import NO_ROWS, STATUSES, Collection, Together
from lineal.solvers.direct.normal import with_redundancy_notes
from lineal.text.equation import equation

_SHOWN = 10
_LINE = 100


def collection_text(collection: Collection) -> str:
    """A count of each status, then the first few equations."""
    counts = np.bincount(collection.statuses, minlength=len(STATUSES))
    states = ", ".join(f"{n:,} {status}" for status, n in zip(STATUSES, counts, strict=True) if n)
    lines = [f"{collection.formula}, by {', '.join(collection.keys.columns)}: {states}"]
    keys = [_shortened(_key(collection, row), 30) for row in range(min(counts.sum(), _SHOWN))]
    for key, member in zip(keys, collection.members.tolist()[:_SHOWN], strict=True):
        status = collection.statuses[member]
        parts = [f"({STATUSES[status]})"] if status else []
        if status < NO_ROWS:
            parts.insert(0, _shortened(equation(collection.model(member).solution), _LINE - 50))
        lines.append(f"  {key:<{max(map(len, keys))}}  {'  '.join(parts)}")
    if counts.sum() > _SHOWN:
        lines.append(f"  … and {counts.sum() - _SHOWN:,} more; see table()")
    if dropped := collection.n_dropped:
        lines.append(f"{counted(dropped, 'row')} dropped for missing values")
    return "\n".join(map(printable, lines))


def collection_warnings(collection: Collection, noun: str) -> Iterator[str]:
    """At most two, however many fits there are. A status that says it all needs none."""
    rows = np.argsort(collection.members) if collection.models or collection.refusals else None

    def subject(members: Sequence[int]) -> tuple[str, int]:
        assert rows is not None
        at = np.sort(rows[list(members)]).tolist()
        keys = listing([_key(collection, row) for row in at[:3]] + [""] * (len(at) - 3), 3)
        first = int(collection.members[at[0]])
        if len(at) == 1:
            return f"the {noun} {keys}", first
        return f"{len(at):,} {noun}s ({keys}). For {_key(collection, at[0])}", first

    if collection.refusals:
        who, first = subject(list(collection.refusals))
        yield f"There is no fit for {who}: " + collection.refusals[first]
    cautions = {}
    for member in collection.models:
        # Responses that were solved together have only the cautions of the terms that they share.
        model = collection.model(0 if isinstance(collection.models, Together) else member)
        texts = [note.text for note in model.notes if note.warn]
        if noun == "group" and model.solution.factorization and collection.statuses[member]:
            told = with_redundancy_notes(replace(model.solution, notes=())).notes
            texts = [text for text in texts if all(text != note.text for note in told)]
        if texts:
            cautions[member] = texts
    if cautions:
        who, first = subject(list(cautions))
        yield Message(
            f"There are cautions in the notes of {who}:", *(" " + t for t in cautions[first])
        )


def _key(collection: Collection, row: int) -> str:
    return printable(", ".join(map(str, collection.keys.row(row))))


def _shortened(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"
