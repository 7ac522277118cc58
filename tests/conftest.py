import os
from contextlib import contextmanager

import pytest
import spark_cluster
from databases.optional import absent
from hypothesis import HealthCheck, settings

from lineal.kernels import backend

os.environ["MPLBACKEND"] = "Agg"

settings.register_profile(
    "lineal",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=30,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("lineal")


@pytest.fixture(params=backend.available())
def kernels(request, monkeypatch):
    """Runs a test on each instruction set that this machine has, and on the NumPy twins."""
    monkeypatch.setattr(backend, "native", backend.load(request.param))
    return request.param


@pytest.fixture
def fast_path(monkeypatch):
    """Makes small inputs start in float64, as large ones do."""
    monkeypatch.setattr("lineal.linalg.precision.SMALL", 0)
    monkeypatch.setattr("lineal.linalg.precision._mention_twins", lambda: None)


@pytest.fixture(scope="session")
def batches_of():
    """A context in which tables and arrays are read that many rows at a time."""

    @contextmanager
    def resized(rows):
        with pytest.MonkeyPatch.context() as patch:
            for module in ("sources.stream", "sources.memory.tables", "design.matrices"):
                patch.setattr(f"lineal.{module}.batch_rows", lambda *args, **options: rows)
            patch.setattr("lineal.design.matrices.Matrices.whole", lambda self: None)
            yield

    return resized


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    """One Spark session for the whole run, with two executors."""
    if not spark_cluster.is_installed():
        absent("pyspark and java")
    with spark_cluster.spark_session(tmp_path_factory.mktemp("spark")) as session:
        yield session
