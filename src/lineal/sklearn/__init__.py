"""scikit-learn's linear regressions, with lineal's speed and accuracy: change only the import.

Each is a subclass of its namesake, with the same arguments, defaults and scale of penalty. After
fitting, ``fit_`` is the `lineal.Fit`; for a y of several columns, a list of them.
"""

from importlib.util import find_spec as _find_spec

from lineal.errors import UnavailableError as _UnavailableError


class _MissingError(_UnavailableError, ImportError):
    """scikit-learn is not installed."""


if _find_spec("sklearn") is None:
    raise _MissingError(
        "lineal.sklearn needs scikit-learn, which is not installed. Run: pip install scikit-learn"
    )

from lineal.sklearn.estimators import ElasticNet, Lasso, LinearRegression, Ridge  # noqa: E402
from lineal.sklearn.losses import HuberRegressor, QuantileRegressor  # noqa: E402
from lineal.sklearn.paths import enet_path, lasso_path  # noqa: E402
from lineal.sklearn.searches import ElasticNetCV, LassoCV, RidgeCV  # noqa: E402

__all__ = [
    "ElasticNet", "ElasticNetCV", "HuberRegressor", "Lasso", "LassoCV", "LinearRegression",
    "QuantileRegressor", "Ridge", "RidgeCV", "enet_path", "lasso_path",
]  # fmt: skip

for _name in __all__:  # A pickle then names this public module, and no private one.
    globals()[_name].__module__ = __name__
