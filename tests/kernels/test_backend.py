import sys

import pytest
from joblib import Parallel, delayed, parallel_config

from lineal.kernels import backend
from lineal.kernels import cores as core_counts


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({"cpu.max": "150000 100000\n"}, 2),
        ({"cpu.max": "max 100000\n"}, sys.maxsize),
        ({"cpu/cpu.cfs_quota_us": "50000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 1),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, sys.maxsize),
        ({}, sys.maxsize),
    ],
)
def test_a_containers_quota(files, cores, tmp_path):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert core_counts._quota(str(tmp_path)) == cores


@pytest.mark.slow
def test_a_worker_of_joblib_keeps_to_its_share():
    with parallel_config("loky", inner_max_num_threads=1):
        assert Parallel(2)(delayed(backend.usable_cores)() for _ in range(2)) == [1, 1]
