"""The attributes through which the package maketables reads a `Fit`."""

from typing import Any

from lineal.model import Model

_COLUMNS = ("b", "se", "t", "p", "ci95l", "ci95u")
"""Its names for the fields of a `CoefficientTable`."""
_STATISTICS = {"N": "n", "ll": "loglik", "fvalue": "f", "f_pvalue": "f_p", "rmse": "sigma"}
"""Its names for statistics, where they differ from a fit's."""


class MaketablesHooks:
    """A base of `Fit`. maketables looks for these names, so lineal need not import it."""

    __slots__ = ()
    _model: Model

    @property
    def __maketables_coef_table__(self) -> Any:
        import pandas as pd

        estimates = self._model.estimates
        columns = dict(zip(_COLUMNS, estimates.table(), strict=True))
        return pd.DataFrame(columns, index=pd.Index(list(estimates.names), name="Coefficient"))

    @property
    def __maketables_depvar__(self) -> str:
        return self._model.plan.responses[0].name

    @property
    def __maketables_fixef_string__(self) -> str | None:
        return "+".join(factor.name for factor in self._model.level_effects.factors) or None

    @property
    def __maketables_vcov_info__(self) -> dict[str, Any]:
        covariance = self._model.covariance
        return {"vcov_type": covariance.name, "clustervar": "+".join(covariance.columns) or None}

    def __maketables_stat__(self: Any, key: str) -> Any:
        from lineal.text.model_table import statistic

        return statistic(self, _STATISTICS.get(key, key))
