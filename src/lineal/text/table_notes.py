"""The notes that lineal itself puts under a table of fits."""

import itertools
from collections.abc import Iterator, Mapping, Sequence

from lineal.inference.answers.nesting import same_rows
from lineal.kinds import wording_of
from lineal.model import Model
from lineal.support.messages import listing
from lineal.text.digest import needs_wald
from lineal.text.grid import Row
from lineal.text.marked import joined, marked_listing

_MOST_TITLES = 8
_MOST_SAMPLES = 4
"""A note names so many fits, or so many sets of rows, at most."""
_OF_THE_RESPONSE = ("r2", "adj_r2", "r2_within", "sigma")
"""Measures of fit that can be compared only for one response."""
_OF_THE_ROWS = ("rss", "loglik", "aic", "bic")
"""Sums over the rows, which need the same rows too."""


def notes_on_foot(
    models: Sequence[Model], titles: Sequence[str], foot: Mapping[str, Row]
) -> Iterator[str]:
    """Which of the statistics that are shown do not mean what a reader would take them to."""

    def labels_of(names: Sequence[str]) -> str:
        """Of those that at least two fits have."""
        rows = (foot[name] for name in names if name in foot)
        return listing([label for label, *cells in rows if sum(map(bool, cells)) > 1], len(names))

    responses = {model.plan.responses[0].name for model in models if not model.plan.from_arrays}
    if len(responses) > 1 and (shown := labels_of((*_OF_THE_RESPONSE, *_OF_THE_ROWS))):
        yield f"{shown} cannot be compared between fits with different responses."
    if (shown := labels_of(_OF_THE_ROWS)) and len(_by_their_rows(models)) > 1:
        yield f"{shown} cannot be compared between fits to different rows."
    if (shown := labels_of(("loglik", "aic", "bic"))) and _differ_under_reml(models):
        yield f"{shown} under REML can be compared only between REML fits of the same fixed terms."
    misled = list(itertools.compress(titles, map(needs_wald, models)))
    if misled and foot.keys() & {"f", "f_p"}:
        yield _naming("F is classical, and tests any absorbed effects too", misled)


def _naming(remark: str, titles: Sequence[str]) -> str:
    return joined([f"{remark}: ", marked_listing(titles, _MOST_TITLES), "."])


def _differ_under_reml(models: Sequence[Model]) -> bool:
    by_reml = [any(getattr(kind, "reml", False) for kind in m.solution.kinds) for m in models]
    terms = {frozenset(model.solution.coding.names) for model in models}
    return any(by_reml) and (not all(by_reml) or len(terms) > 1)


def notes_on_fits(
    models: Sequence[Model], titles: Sequence[str], body: Sequence[Row], thresholds: list[float]
) -> Iterator[str]:
    """How to read the table, and how its fits differ in ways that its cells do not show."""
    has_errors = any(not row[0] for row in body)  # A row of errors has no label.
    if has_errors:
        yield "Standard errors in parentheses."
        if thresholds:
            yield ", ".join(f"{'*' * i} p < {limit:g}" for i, limit in enumerate(thresholds, 1))
    alike = _by_their_rows(models)
    if len(alike) > _MOST_SAMPLES:
        yield "The fits used different rows."
    elif len(alike) > 1:
        samples = []
        for group in alike:
            named = marked_listing([titles[i] for i in group])
            samples.append(joined([f"{models[group[0]].solution.n:,} in ", named]))
        yield joined(["The fits used different rows: ", joined(samples, "; "), "."])

    methods = [wording_of(model.estimates).methods for model in models]
    remarks = {"Weighted": [model.selection.weights is not None for model in models]}
    for method in sorted(set(itertools.chain(*methods)), reverse=True):
        remarks[method] = [method in own for own in methods]
    remarks["R² about zero, with no intercept"] = [not model.plan.has_constant for model in models]
    for remark, applies in remarks.items():
        if any(applies):
            yield _naming(remark, list(itertools.compress(titles, applies)))


def _by_their_rows(models: Sequence[Model]) -> list[list[int]]:
    """The models' positions, in groups that seem to have been fitted to the same rows."""
    groups: list[list[int]] = []
    for i, model in enumerate(models):
        for group in groups:
            if all(same_rows(model.solution, models[j].solution) for j in group):
                group.append(i)
                break
        else:
            groups.append([i])
    return groups
