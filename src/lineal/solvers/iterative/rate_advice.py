"""How messages name and suggest a learning rate."""

import math

from lineal.support.messages import option

LEARNING_RATE = option("learning_rate", text="learning_rate")
UNSCALED = 1_000
"""Past this ratio of the loss's curvatures, a stable rate needs over ten thousand steps."""


def rate_option(rate: float) -> str:
    """``learning_rate=0.01``, which each front spells in its own way."""
    return option("learning_rate", f"{rate:g}", text=f"learning_rate={rate:g}")


def stable_rate(rate: float) -> str:
    """The end of a sentence that offers a rate."""
    own = "lineal scales the columns and finds its own rate"
    return rate_option(rate) + f" is stable; or leave it out, and {own}."


def standardize_first(stable: float, standardized: float) -> str:
    """Why a smaller rate is no cure, and what is. `standardized` is a rate for such columns."""
    return (
        "The columns differ greatly in size, or lie far from 0. So a rate that is stable for the "
        "largest, such as " + rate_option(stable) + ", hardly moves the other coefficients. "
        "Standardise the columns first: use "
        + option("standardize", text="standardize=True")
        + " with "
        + rate_option(standardized)
        + ", or leave the rate out, and lineal does both."
    )


def rounded_down(rate: float) -> float:
    """The rate, rounded down to two digits, so that it is still stable as it is printed."""
    if not 1e-300 < rate < math.inf:
        return rate
    unit = 10.0 ** (math.floor(math.log10(rate)) - 1)
    return float(f"{math.floor(rate / unit) * unit:.2g}")
