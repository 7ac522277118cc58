"""Whether an answer has 9 digits or says that it has not, by the oracle."""

from dataclasses import dataclass

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from solvers.oracle import Goal, Oracle, correct_digits

PROMISED_DIGITS = 9

ALLOWANCE = 1 / 3
"""In digits: lineal takes its yardstick from its own answer, and the oracle from the exact one."""

OBJECTIVE_TOLERANCE = 1e-6
"""The share by which a point of a path may exceed the least objective."""


@dataclass(frozen=True)
class Verdict:
    """The digits that an answer has and claims, and each promise that it breaks."""

    true_digits: float
    claimed_digits: float | None
    faults: list[str]


class Judge:
    """Compares answers to one problem with the oracle's."""

    def __init__(self, problem):
        self.problem = problem
        self._oracles = {}

    def oracle(self, kept=None):
        """For all the columns, or for those that a mask keeps."""
        problem = self.problem
        kept = np.ones(problem.X.shape[1], bool) if kept is None else kept
        key = kept.tobytes()
        if key not in self._oracles:
            X = problem.X[:, kept]
            self._oracles[key] = Oracle(X, problem.y, problem.weights, problem.intercept)
        return self._oracles[key]

    def verdict(self, answer):
        coef = answer.coef if self.problem.intercept else np.append(0, answer.coef)
        if answer.fit is None:
            return self._verdict_on_path(answer, coef)
        truth, claim = self._true_digits(answer, coef), answer.fit.digits
        faults = []
        if claim is None:
            faults.append("no digits")
        elif claim > truth + ALLOWANCE:
            faults.append("overclaim")
        claims_few = claim is not None and claim < PROMISED_DIGITS
        if truth + ALLOWANCE < PROMISED_DIGITS and not claims_few:
            faults.append("silent miss")
        if claims_few and not _cautions(answer):
            faults.append("few digits without a caution")
        if not np.array_equal(answer.coef, answer.fit.coef, equal_nan=True):
            faults.append("coef_ is not fit_.coef")
        if answer.goal.positive and coef[1:].min() < 0:
            faults.append("negative slope")
        if any(issubclass(each.category, RuntimeWarning) for each in answer.warned):
            faults.append("RuntimeWarning")
        return Verdict(truth, claim, faults)

    def _verdict_on_path(self, answer, coef):
        oracle, goal = self.oracle(), answer.goal
        exact = oracle.minimum(goal, coef)
        truth = correct_digits(coef, exact, oracle.floors(goal, exact))
        allowed = oracle.objective(goal, exact) * (1 + OBJECTIVE_TOLERANCE)
        is_right = truth >= PROMISED_DIGITS or oracle.objective(goal, coef) <= allowed
        says_so = any(_is_about_accuracy(each) for each in answer.warned)
        return Verdict(truth, None, [] if is_right or says_so else ["silent miss on a path"])

    def _true_digits(self, answer, coef):
        goal, kept = answer.goal, ~np.isnan(coef[1:])
        if not kept.all():
            if goal != Goal(least_norm=False) or not self._spans_all_columns(kept):
                return 0.0
            coef = coef[np.append(True, kept)]
        if not np.isfinite(coef).all():
            return 0.0
        oracle = self.oracle(kept)
        exact = oracle.minimum(goal, coef)
        floors = oracle.floors(goal, exact)
        route = answer.fit.solver.name
        if goal.is_smooth and not goal.alpha:
            ordinary = oracle.ordinary_floors(exact)
            if ordinary is not None and route in ("normal", "pinv", "lsmr"):
                floors = np.maximum(floors, ordinary)
        return correct_digits(coef, exact, floors)

    def _spans_all_columns(self, kept):
        """Whether leaving the others out costs nothing but rounding."""
        whole, part = self.oracle(), self.oracle(kept)
        least, found = (oracle.rss(oracle.minimum(Goal())) for oracle in (whole, part))
        coef = part.minimum(Goal())
        rounding = 1e-15 * np.linalg.norm(
            abs(coef[0]) + abs(self.problem.X[:, kept]) @ abs(coef[1:])
        )
        return np.sqrt(found) <= np.sqrt(least) * (1 + 1e-9) + 10 * rounding


def _is_about_accuracy(warning):
    text = str(warning.message)
    return issubclass(warning.category, ConvergenceWarning) or "digit" in text or "converge" in text


def _cautions(answer):
    if answer.from_estimator:
        return any(issubclass(each.category, ConvergenceWarning) for each in answer.warned)
    return any(map(_is_about_accuracy, answer.warned)) or any(
        "digit" in str(note) for note in answer.fit.notes
    )
