"""Each covariance speaks for itself, and one that is not known is never taken for another."""

import json

import numpy as np
import pytest

import lineal
from lineal.inference.covariances import estimator_for
from lineal.model.file import checksum

x, noise = np.random.default_rng(0).normal(size=(2, 200))
DATA = {"x": x, "y": x + noise, "t": np.arange(200) % 40}


@pytest.mark.parametrize(
    ("vcov", "in_summary", "in_table"),
    [
        ("HC2", "robust to unequal variances (HC2)", "HC2"),
        (lineal.Cluster("t"), "clustered on t (40 clusters)", "Clustered: t"),
        (lineal.NeweyWest(3), "Newey-West, lags = 3", "Newey-West (3)"),
        (lineal.DriscollKraay("t", 2), "Driscoll-Kraay over t (40 periods)", "Driscoll-Kraay (2)"),
    ],
)
def test_it_describes_itself(vcov, in_summary, in_table):
    fit = lineal.fit("y ~ x", DATA, vcov=vcov)
    assert in_summary in repr(fit)
    assert lineal.compare([fit], statistics="vcov").to_frame().rows()[-1][1] == in_table


def test_an_option_without_an_estimator_is_an_error():
    with pytest.raises(LookupError):
        estimator_for(object())


def test_a_file_that_names_an_unknown_covariance_is_refused(tmp_path):
    path = tmp_path / "model.json"
    lineal.fit("y ~ x", DATA, vcov="HC1").save(path)
    saved = json.loads(path.read_text())
    saved["covariance"]["name"] = "HC9"
    head = ("format", "format_version", "written_by", "checksum")
    saved["checksum"] = checksum({key: saved[key] for key in saved if key not in head})
    path.write_text(json.dumps(saved))
    with pytest.raises(lineal.ModelFileError, match="no covariance 'HC9'"):
        lineal.load(path)
