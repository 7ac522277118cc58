"""How often the data is read."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from samples import assert_same_fit, mixed

import lineal
from lineal.design import Selection
from lineal.formula import Expression
from lineal.linalg.precision import looks_hard
from lineal.passes import PastRows, Running
from lineal.passes.tables import open_formula


class Counted:
    def __init__(self, data):
        self.data, self.passes = data, 0

    def __call__(self):
        self.passes += 1
        return self.data.iter_slices(100)


@pytest.mark.parametrize(
    ("formula", "vcov", "passes"),
    [
        ("y ~ poly(x, 2) + g", "iid", 1),
        ("y ~ x", "HC3", 2),
        ("y ~ bs(x, df=4)", lineal.Cluster("firm"), 3),
    ],
)
def test_no_more_passes_than_the_job_needs(formula, vcov, passes):
    source = Counted(mixed())
    fit = lineal.fit(formula, source, vcov=vcov)
    assert source.passes == passes
    assert_same_fit(lineal.fit(formula, source(), vcov=vcov), fit)


@pytest.mark.filterwarnings("ignore:.*nearly")
@pytest.mark.parametrize(("overlap", "extended"), [(1, False), (1e-6, True)])
def test_the_first_batch_decides_the_precision_of_a_file(fast_path, batches_of, overlap, extended):
    source = Counted(mixed(1000).with_columns(z=pl.col("x") + overlap * pl.col("z")))
    with batches_of(200):
        fit = lineal.fit("y ~ x + z", source)
    assert (source.passes, fit._model.solution.summary.extended) == (1, extended)


@pytest.mark.parametrize("chance", [1, 2, 3])
def test_a_coefficient_that_is_off_zero_by_chance_does_not_flatter_the_first_batch(chance):
    x, noise = np.random.default_rng(0).normal(size=(2, 5000))
    first = lineal.fit_arrays(x, 10 * x + noise)

    def verdicts(errors):
        y = 10 * x + noise - first.coef[0] + errors * first.se[0]
        summary = lineal.fit_arrays(x, y)._model.solution.summary
        fast = replace(summary, error_bound=summary.norms * 1e-8, extended=False)
        return [looks_hard(fast, 2.0**doublings) for doublings in range(30)]

    assert set(verdicts(0)) == {False, True}
    assert verdicts(chance) == verdicts(0)


def test_a_source_that_changes_between_passes_is_refused():
    sizes = iter([400, 399])
    with pytest.raises(lineal.DataError, match="changed"):
        lineal.fit("y ~ x", lambda: [mixed()[: next(sizes)]], vcov="HC1")


def test_progress_shows_only_when_wanted(capsys):
    lineal.fit("y ~ x", mixed())
    assert capsys.readouterr() == ("", "")
    lineal.fit("y ~ x", mixed(), progress=True)
    shown = capsys.readouterr()
    assert ("400 rows" in shown.err, "left" in shown.err, shown.out) == (True, True, "")


def test_a_large_fit_on_the_twins_says_so_once(monkeypatch):
    from lineal.linalg import precision as problems

    monkeypatch.setattr("lineal.kernels.backend.native", None)
    monkeypatch.setattr(problems, "SMALL", 1)
    problems._mention_twins.cache_clear()
    with pytest.warns(lineal.LinealWarning, match="NumPy kernels") as caught:
        for _ in range(2):
            lineal.fit_arrays(np.arange(9), np.arange(9) % 4)
    assert len(caught) == 1


def test_passes_say_whether_they_can_be_walked():
    with open_formula("y ~ x", mixed(), Selection(), Running(1)) as feed:
        gone = PastRows(feed.plan, feed.selection, feed.running, feed.row_counts)
        assert feed.is_ordered and feed.mapped(lambda rows: rows).is_ordered
        feed.require_order("This job")
        assert feed.row_counts.read == 0
    for passes in (gone, gone.mapped(lambda rows: rows)):
        assert not passes.is_ordered and not passes.replayable
        with pytest.raises(lineal.UnavailableError, match="This job needs the rows"):
            passes.require_order("This job")


def test_the_order_is_carried_and_is_neither_a_weight_nor_a_term():
    data = {"t": [3, None, 1], "x": [1, 2, 4], "y": [1, 3, 2]}
    selection = Selection().ordered_by(Expression.of_column("t"))
    with open_formula("y ~ .", data, selection, Running(1)) as feed:
        (rows,) = feed.walk("This job")
        (batch,) = feed.batches()
    assert [term.name for term in feed.plan.terms] == ["x"]
    assert (rows.count, rows.weights, feed.row_counts.missing) == (2, None, {"t": 1})
    assert batch.carried["t"].to_list() == [3, None, 1]
