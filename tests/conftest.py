import os

import pytest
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
