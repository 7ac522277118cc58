"""The threads that linger between calls of a kernel."""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from lineal.kernels.sparse import normal_product

X = sparse.csr_array(np.random.default_rng(0).integers(-3, 4, (4_000, 50)) * 1.0)
VECTOR = np.arange(50.0)
EXPECTED = X.T @ (X @ VECTOR)


def repeat_product(times):
    product = normal_product(X, 3)
    for _ in range(times):
        assert_array_equal(product(VECTOR), EXPECTED)


def test_callers_in_several_threads_each_get_their_own_answer(kernels):
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(repeat_product, [20] * 3))


def test_no_thread_stays():
    before = psutil.Process().num_threads()
    repeat_product(3)
    for _ in range(1_000):
        if psutil.Process().num_threads() <= before:
            break
        time.sleep(0.01)
    assert psutil.Process().num_threads() <= before


FORKING = """
import os
import numpy as np
from scipy import sparse
from lineal.kernels.sparse import normal_product

product = normal_product(sparse.csr_array(np.ones((4_000, 50))), 2)
for _ in range(10):
    product(np.ones(50))
    if os.fork() == 0:
        os._exit(int(product(np.ones(50))[0] != 200_000))
    assert os.wait()[1] == 0
"""


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_does_not_wait_for_its_parents_threads():
    subprocess.run([sys.executable, "-c", FORKING], check=True, timeout=120)
