"""Folds on a real cluster of worker processes."""

import os

import dask
import dask.dataframe as dd
import numpy as np
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal
from samples import assert_same_fit, mixed

import lineal

DATA = mixed(3000).sort("g", descending=True)
DATA = DATA.with_columns(DATA["x"].clone().scatter([3, 2000], None))
FORMULA = "y ~ poly(x, 2) + g*h + bs(z, df=4)"


@pytest.fixture(scope="module")
def client():
    settings = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "worker_dashboard_address": "127.0.0.1:0",
    }
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **settings) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.fixture
def frame(client):
    return dd.from_pandas(DATA.to_pandas(), npartitions=11)


@pytest.mark.slow
@pytest.mark.parametrize("vcov", ["iid", "HC3", lineal.Cluster("firm")])
def test_a_dask_frame_gives_the_local_answer(frame, vcov):
    options = {"weights": "w", "where": "g != 'c' or z < 1.5", "vcov": vcov}
    fit = lineal.fit(FORMULA, frame, **options)
    local = lineal.fit(FORMULA, DATA, **options)
    assert_same_fit(fit, local)
    assert (fit.n_dropped, fit.n_excluded) == (local.n_dropped, local.n_excluded)


@pytest.mark.slow
def test_methods_take_a_dask_frame_with_empty_partitions(frame):
    frame, data = frame[frame.g != "c"], DATA.filter(DATA["g"] != "c")
    fit = lineal.fit("y ~ x + g", frame)
    assert_allclose(fit.influence(frame), fit.influence(data), rtol=1e-9)
    remote, local = (fit.diagnose(each) for each in (frame, data))
    assert [each.text for each in remote.findings] == [each.text for each in local.findings]
    assert "row()" not in str(remote)  # A Dask frame would refuse that advice.
    assert fit.predict_frame(frame)["status"].equals(fit.predict_frame(data)["status"])


@pytest.mark.slow
def test_rows_stay_on_the_workers(frame, monkeypatch):
    monkeypatch.setattr("lineal.passes.dask_frames.DaskSource.batches", None)
    monkeypatch.setattr("lineal.passes.partitions.screen", None)
    assert lineal.fit("y ~ x + g", frame, vcov="HC1").n == 2998


@pytest.mark.slow
def test_killing_a_worker_leaves_the_answer_unchanged(frame, client, tmp_path):
    marker, parent = str(tmp_path / "killed"), os.getpid()

    def dies_once(partition, partition_info=None):
        if (
            partition_info
            and partition_info["number"] == 6
            and os.getpid() != parent
            and not os.path.exists(marker)
        ):
            open(marker, "w").close()
            os._exit(1)
        return partition

    fit = lineal.fit(
        "y ~ x*g", frame.map_partitions(dies_once, meta=frame.dtypes.to_dict()), vcov="HC1"
    )
    assert os.path.exists(marker)
    client.wait_for_workers(2)
    calm = lineal.fit("y ~ x*g", frame, vcov="HC1")
    assert_array_equal([fit.coef, fit.se], [calm.coef, calm.se])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ x", {"vcov": lineal.NeweyWest(2)}, "NeweyWest.*Dask"),
        ("y ~ x", {"solver": "sgd"}, "Dask"),
        ("y ~ x", {"solver": "lsmr"}, "Dask"),
        ("y ~ x", {"weights": np.ones(3000)}, "must be its columns"),
        ("y ~ xx", {}, "no column 'xx' in the Dask frame"),
        ("y ~ log(firm)", {}, r"partition \d+, row \d+"),
    ],
)
def test_what_a_dask_frame_refuses(frame, formula, options, message):
    with pytest.raises(lineal.LinealError, match=message):
        lineal.fit(formula, frame, **options)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("x", np.datetime64("2020-01-01T05:00:00"), "'x' holds numbers, but .* partition 2, row 1"),
        ("x", "1", "'x' holds numbers, but text at partition 2, row 1"),
        ("g", 1.5, "'g' holds text, but numbers at partition 2, row 1"),
    ],
)
def test_a_column_keeps_its_kind_in_every_partition(client, column, value, message):
    first = DATA.to_pandas()
    parts = [dask.delayed(first), dask.delayed(first.assign(**{column: value}))]
    frame = dd.from_delayed(parts, meta=first, verify_meta=False)
    with pytest.raises(lineal.DataError, match=message):
        lineal.fit("y ~ x + g", frame)
    with pytest.raises(lineal.DataError, match=message):
        lineal.fit("y ~ x + g", DATA).predict(frame)
