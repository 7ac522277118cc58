"""The attributes through which the package maketables reads a `Fit`."""

from typing import Any

from lineal.inference.vcov import NAMED
from lineal.model import Model

_COLUMNS = ("b", "se", "t", "p", "ci95l", "ci95u")
"""Its names for the fields of a `CoefficientTable`."""
_STATISTICS = {"N": "n", "ll": "loglik", "fvalue": "f", "f_pvalue": "f_p", "rmse": "sigma"}
"""Its names for statistics, where they differ from a fit's."""
_WALD = {"fvalue": "wald", "f_pvalue": "wald_p"}
"""It has one F, which is to be the summary's."""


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
    def __maketables_vcov_info__(self: Any) -> dict[str, Any]:
        """It shows any ``clustervar`` as "by: firm", and otherwise the type as it stands."""
        from lineal.text.table_foot import statistic

        covariance = self._model.covariance
        if covariance.name == "cluster":
            return {"vcov_type": "cluster", "clustervar": "+".join(covariance.columns)}
        is_known_name = covariance.name in NAMED and self._model.estimates.has_errors
        name = covariance.name if is_known_name else statistic(self, "vcov")
        return {"vcov_type": name, "clustervar": None}

    def __maketables_stat__(self: Any, key: str) -> Any:
        from lineal.text.digest import needs_wald
        from lineal.text.table_foot import statistic

        names = _STATISTICS | _WALD if needs_wald(self._model) else _STATISTICS
        return statistic(self, names.get(key, key))
