"""Whichever way a minimum is asked for, the answer has 9 digits or says that it has not."""

from zlib import crc32

import pytest
from hypothesis import Phase, assume, given, settings
from hypothesis import strategies as st
from solvers.fronts import FRONTS, applies, ask
from solvers.hard_problems import benign_problem, hard_problem
from solvers.verdicts import PROMISED_DIGITS, Judge

SEEDS = st.integers(0, 2**32)
ALPHAS = st.sampled_from([1e-3, 0.03, 1.0])

# A smaller seed is no simpler a problem, so there is nothing to shrink.
unshrunk = settings(phases=[Phase.explicit, Phase.generate], report_multiple_bugs=False)


def own_seed(front, seed):
    """Hypothesis draws the same numbers for every front, but each should meet other problems."""
    return seed + crc32(front.encode())


@pytest.mark.slow
@pytest.mark.parametrize("front", FRONTS)
@given(SEEDS, ALPHAS)
@settings(unshrunk, max_examples=7)
def test_an_answer_has_nine_digits_or_says_that_it_has_not(front, seed, alpha):
    seed = own_seed(front, seed)
    problem = hard_problem(seed)
    assume(applies(front, problem))
    judge = Judge(problem)
    for answer in ask(front, problem, alpha):
        verdict = judge.verdict(answer)
        assert not verdict.faults, f"{verdict} for seed {seed}: {problem}"


@pytest.mark.slow
@pytest.mark.parametrize("front", FRONTS)
@given(SEEDS, ALPHAS)
@settings(unshrunk, max_examples=3)
def test_benign_data_gets_nine_digits_and_no_warning(front, seed, alpha):
    seed = own_seed(front, seed)
    problem = benign_problem(seed)
    assume(applies(front, problem))
    # These rightly warn that most columns of a wide X are redundant.
    assume(len(problem.y) > problem.X.shape[1] or not front.endswith(("auto", "lsmr")))
    judge = Judge(problem)
    for answer in ask(front, problem, alpha):
        verdict = judge.verdict(answer)
        assert not verdict.faults, f"{verdict} for seed {seed}: {problem}"
        assert not [str(warning.message) for warning in answer.warned]
        if answer.fit is not None:
            assert answer.fit.digits >= PROMISED_DIGITS
            assert answer.fit.solver.converged
