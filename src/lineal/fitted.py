"""`Fit`: the public face of a fitted model. Every member delegates."""

from __future__ import annotations  # so that help() shows each type by its short name

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, NoReturn

import numpy as np
from numpy.typing import ArrayLike

import lineal
from lineal.errors import UnavailableError
from lineal.fitting import predicting, single
from lineal.fitting.options import read_level, read_path
from lineal.fitting.signatures import Data, Matrix, Path, PerRow
from lineal.inference import Vcov, read_vcov, statistics
from lineal.kernels import Array
from lineal.kinds import own_kind
from lineal.model import Model
from lineal.model.coefficients import Coefficient, coefficient
from lineal.model.score import Score
from lineal.pickles import Pickled, is_released, released_model
from lineal.solvers import FittedPenalty, SolverInfo
from lineal.support.output import for_console
from lineal.text.maketables_hooks import MaketablesHooks

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from lineal.fitting.answers.anderson_rubin import AndersonRubin
    from lineal.kinds.instrumented.kind import InstrumentedKind
    from lineal.kinds.mixed.kind import MixedKind

Names = str | Sequence[str] | None
Scale = Literal["model", "original", "mean"]
Unseen = Literal["mean"] | None


class Fit(Pickled, MaketablesHooks):
    """A fitted model with one response. It is immutable, and holds no training rows.

    What needs rows takes them as `data`: anything that `lineal.fit` takes or, for a fit made from
    arrays, ``X``, or the tuple ``(X, y)`` or ``(X, y, weights)`` where the response is needed.
    Where a method needs the fitted rows, `weights` repeats an array that the fit was given.

    >>> import lineal
    >>> fit = lineal.fit("y ~ x", {"x": [1, 2, 3, 4], "y": [6, 11, 17, 21]})
    >>> fit.equation
    'y = 1 + 5.1·x'
    >>> fit.terms, fit.se.round(3)
    (['Intercept', 'x'], array([0.725, 0.265]))
    >>> fit.predict({"x": [5]})
    array([26.5])
    """

    __slots__ = ("_model",)
    _model: Model

    def __init__(self, model: Model) -> None:
        """Not for users: a `Fit` comes from `lineal.fit`, `lineal.fit_arrays` or `lineal.load`."""
        if is_released(model):
            model = self._from_plain(released_model(model))._model
        object.__setattr__(self, "_model", model)

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"A Fit is immutable, so {name!r} cannot be set.")

    def __delattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"A Fit is immutable, so {name!r} cannot be deleted.")

    def __deepcopy__(self, memo: object) -> Fit:
        return self

    def _plain(self) -> dict[str, Any]:
        from lineal.model.encoding import encode_model

        return encode_model(self._model, with_terms=False)

    @classmethod
    def _from_plain(cls, document: dict[str, Any]) -> Fit:
        from lineal.model.decoding import decode_model

        return cls(decode_model(document))

    def __repr__(self) -> str:
        from lineal.text.summary import summary_text

        return for_console(summary_text(self._model))

    def _repr_html_(self) -> str:
        from lineal.text.notebook import summary_html

        return summary_html(self._model)

    # The model and its coefficients

    @property
    def formula(self) -> str:
        """As it was given."""
        return self._model.plan.formula

    @property
    def equation(self) -> str:
        """As it was fitted, for a reader, with polynomials in raw powers."""
        from lineal.text.equation import equation

        return equation(self._model.solution)

    @property
    def terms(self) -> list[str]:
        """The names of the columns, in R's order."""
        return list(self._model.solution.coding.names)

    @property
    def coef(self) -> Array:
        """In the order of `terms`; NaN for a term that cannot be estimated."""
        return self._model.solution.coef.copy()

    @property
    def coefficients(self) -> dict[str, float]:
        """From each term's name to its coefficient."""
        return dict(zip(self.terms, self.coef.tolist(), strict=True))

    @property
    def se(self) -> Array:
        """Standard errors, under the fit's covariance."""
        return self._model.se.copy()

    @property
    def t(self) -> Array:
        """Each coefficient over its standard error."""
        return self._model.estimates.t

    @property
    def p(self) -> Array:
        """Two-sided p-values, from Student's t."""
        return self._model.estimates.p

    @property
    def df(self) -> Array:
        """The degrees of freedom of each term's t; Satterthwaite's, for a mixed fit."""
        return np.full(len(self._model.solution.coef), self._model.estimates.df, dtype=np.float64)

    @property
    def cov(self) -> Array:
        """The covariance matrix of the coefficients."""
        return self._model.estimates.matrix()

    def confint(self, level: float = 0.95) -> Array:
        """A row of lower and upper confidence limits for each term."""
        return np.column_stack(self._model.estimates.limits(read_level(level)))

    def table(self, level: float = 0.95) -> pl.DataFrame:
        """``term``, ``coef``, ``se``, ``t``, ``p``, ``lower``, ``upper``; null if undefined."""
        table = self._model.estimates.table(read_level(level))
        return _frame({"term": self.terms, **table._asdict()})

    def term(self, name: str, level: float = 0.95) -> Coefficient:
        """One term's `coef`, `se`, `t`, `p`, `lower` and `upper`.

        >>> import lineal
        >>> round(lineal.fit("y ~ x", {"x": [1, 2, 3, 4], "y": [6, 11, 17, 21]}).term("x").upper, 2)
        6.24
        """
        return coefficient(self._model.estimates, name, read_level(level))

    # Statistics of the whole fit

    @property
    def n(self) -> int:
        """The rows used, each as often as its `frequency`."""
        return self._model.solution.n

    @property
    def n_dropped(self) -> int:
        """The rows left out for missing values."""
        return self._model.row_counts.dropped

    @property
    def n_excluded(self) -> int:
        """The rows left out by `where`."""
        return self._model.row_counts.excluded

    @property
    def rank(self) -> int | None:
        """The terms and absorbed effects that are not redundant; None without a summary."""
        return self._model.solution.rank

    @property
    def aliased(self) -> list[str] | None:
        """The terms that earlier ones make redundant; None for a fit that made no summary."""
        left_out = np.isnan(self.coef)
        if not left_out.any():  # A solution of least norm has a coefficient for every term.
            if (found := self._model.solution.factorization) is None:
                return None
            left_out = ~found.kept
        return np.array(self.terms, dtype=object)[left_out].tolist()

    @property
    def df_resid(self) -> int:
        """`n` less `rank`."""
        return self._model.statistics.df_resid

    @property
    def rss(self) -> float:
        """The weighted residual sum of squares."""
        return float(statistics.sum_of_squares(self._model.solution, self._model.solution.rss))

    @property
    def sigma(self) -> float:
        """The residual standard error, √(`rss` / `df_resid`); for Huber and MM, the scale."""
        return self._model.statistics.sigma

    @property
    def r2(self) -> float:
        """R², about the weighted mean; about zero if there is no intercept.

        A Huber or MM fit counts each row by its robust weight. A quantile fit gives Koenker and
        Machado's pseudo R², the share of a constant's loss that the terms remove.
        """
        return self._model.statistics.r2

    @property
    def adj_r2(self) -> float:
        """R², adjusted for the number of terms."""
        return self._model.statistics.adj_r2

    @property
    def f(self) -> float:
        """The classical F statistic for all terms but the intercept, whatever the covariance."""
        return self._model.statistics.f

    @property
    def f_p(self) -> float:
        """The p-value of `f`."""
        return self._model.statistics.f_p

    @property
    def wald(self) -> lineal.WaldTest:
        """The test that all terms but the intercept are 0, under the fit's covariance.

        Unlike `f`, it leaves out any absorbed effects.

        >>> import lineal
        >>> data = {"g": list("aaabbb"), "x": [1, 2, 3] * 2, "y": [1, 3, 2, 11, 12, 14]}
        >>> fit = lineal.fit("y ~ x | g", data)
        >>> round(fit.wald.f, 1), round(fit.f, 1)
        (4.5, 92.3)
        """
        from lineal.inference.wald import overall_test

        return overall_test(self._model.estimates)

    @property
    def loglik(self) -> float:
        """The Gaussian log-likelihood."""
        return self._model.statistics.loglik

    @property
    def aic(self) -> float:
        """Akaike's criterion, which counts the variance as a parameter."""
        return self._model.statistics.aic

    @property
    def bic(self) -> float:
        """Schwarz's criterion, which counts the variance as a parameter."""
        return self._model.statistics.bic

    @property
    def digits(self) -> float | None:
        """A cautious estimate, 0 to 15, of the correct digits in the least accurate coefficient."""
        return self._model.solution.digits

    @property
    def notes(self) -> list[str]:
        """What the summary says in plain words."""
        return [note.text for note in self._model.notes]

    @property
    def solver(self) -> SolverInfo:
        """Its `name`, `reason`, `converged`, `iterations` and `history`."""
        return self._model.solution.info

    @property
    def penalty(self) -> FittedPenalty | None:
        """Its `alpha` as used, and its `path` after cross-validation."""
        return self._model.solution.penalty

    # Other losses

    @property
    def loss(self) -> str | lineal.Huber | lineal.MM | lineal.Quantile:
        """The loss as it was used; ``"squared"`` for least squares."""
        kinds = self._model.solution.kinds
        return getattr(kinds[-1], "loss", "squared") if kinds else "squared"

    def robust_weights(self, data: Data | Matrix, weights: PerRow = None) -> Array:
        """How much a Huber or MM fit lets each row count, from 0 to 1; NaN for an unused row.

        >>> import lineal
        >>> data = {"x": range(7), "y": [0.1, 0.9, 2.2, 30, 3.8, 5.1, 5.9]}
        >>> lineal.fit("y ~ x", data, loss="mm").robust_weights(data).round()
        array([1., 1., 1., 0., 1., 1., 1.])
        """
        from lineal.fitting.robust_weights import robust_weights

        return robust_weights(self._model, data, weights)

    # Random effects

    def variances(self) -> pl.DataFrame:
        """``group``, ``term``, ``variance`` and ``sd`` of each random term, then of the residual.

        >>> import lineal
        >>> data = {"g": sorted("abcde" * 2), "y": [1, 3, 4, 6, 7, 9, 10, 12, 13, 15]}
        >>> lineal.fit("y ~ (1 | g)", data).variances()["variance"].round(6).to_list()
        [21.5, 2.0]
        """
        import polars as pl

        schema = {"group": pl.String, "term": pl.String, "variance": pl.Float64, "sd": pl.Float64}
        return pl.DataFrame(self._mixed().variances(self._model.solution), schema, orient="row")

    @property
    def random_cov(self) -> dict[str, Array]:
        """From each group to the covariance matrix of its effects, in the order of `variances`."""
        return self._mixed().covariances(self._model.plan)

    def random_effects(self) -> pl.DataFrame:
        """``group``, ``level``, ``term``, ``effect`` and ``sd``, given the data."""
        return self._mixed().effects.table(self._model.plan)

    @property
    def icc(self) -> float:
        """The intraclass correlation: the levels' share of what the fixed terms leave."""
        return self._mixed().icc

    @property
    def rho(self) -> float:
        """Under ``errors="ar1"``, the correlation of errors that are one step apart."""
        from lineal.kinds.serial.kind import SerialKind

        return own_kind(self._model.solution, SerialKind).rho

    @property
    def r2_marginal(self) -> float:
        """The share of a mixed model's variance that is its fixed terms'."""
        return self._mixed().r2_marginal

    @property
    def r2_conditional(self) -> float:
        """The share that is its fixed and random terms' together. It is also the fit's `r2`."""
        return self._mixed().r2_conditional

    def _mixed(self) -> MixedKind:
        from lineal.kinds.mixed.kind import MixedKind

        return own_kind(self._model.solution, MixedKind)

    # Absorbed effects and instruments

    @property
    def absorbed(self) -> dict[str, int]:
        """From each absorbed factor to its number of levels."""
        effects = self._model.level_effects
        return {each.name: size for each, size in zip(effects.factors, effects.sizes, strict=True)}

    @property
    def n_singletons(self) -> int:
        """The rows left out for being alone in an absorbed level."""
        return self._model.level_effects.n_singletons

    @property
    def r2_within(self) -> float | None:
        """The share explained of what the absorbed effects leave; None without any."""
        return self._model.level_effects.r2_within

    def fixed_effects(self) -> pl.DataFrame:
        """``factor``, ``level``, ``effect``, ``n`` and ``component``, for each absorbed level.

        The first factor's effects hold the constant. Each later factor's average 0 over the rows
        of each connected component, and only effects in one component can be compared.

        >>> import lineal
        >>> fit = lineal.fit("y ~ 1 | g", {"g": list("aabb"), "y": [1, 3, 5, 9]})
        >>> fit.fixed_effects().rows()
        [('g', 'a', 2.0, 2, 0), ('g', 'b', 7.0, 2, 0)]
        """
        from lineal.kinds.absorbed.effects_table import fixed_effects

        return fixed_effects(self._model.solution)

    @property
    def first_stage(self) -> lineal.Fits:
        """Each instrumented term's fit to the instruments and the other terms."""
        from lineal.manyfits.collection import of_responses
        from lineal.manyfits.holders.separate_models import SeparateModels

        stages = self._instruments().first_stages
        models = SeparateModels(dict(enumerate(map(self._model.sibling, stages.values()))))
        return lineal.Fits(of_responses(self.formula, list(stages), [models], self.n_dropped))

    def iv_tests(self) -> pl.DataFrame:
        """``test``, ``term``, ``statistic``, ``df1``, ``df2`` and ``p``.

        ``first_stage`` is the F of the instruments alone, under the fit's covariance.
        ``wu_hausman`` and ``sargan`` are classical, and the last needs an instrument to spare.
        So does ``hansen``, the J of two-step GMM, which a fit with robust errors has too.
        """
        import polars as pl

        types = {"test": pl.String, "term": pl.String, "statistic": pl.Float64}
        schema = types | {"df1": pl.Int64, "df2": pl.Int64, "p": pl.Float64}
        rows = list(map(tuple, self._instruments().reported_tests(self._model.solution)))
        return pl.DataFrame(rows, schema, orient="row").fill_nan(None)

    def anderson_rubin(
        self, data: Data, level: float = 0.95, *, weights: PerRow = None
    ) -> AndersonRubin:
        """For one instrumented term, a confidence set that holds however weak the instruments are.

        `data` has the fitted rows. The result's ``intervals`` is a list of pairs, which may be
        unbounded or empty, and its ``p`` tests 0. Both are under the fit's covariance.
        """
        from lineal.fitting.answers.anderson_rubin import anderson_rubin

        return anderson_rubin(self._model, data, read_level(level), weights)

    def att(
        self, by: Literal["period", "cohort"] | None = None, level: float = 0.95
    ) -> pl.DataFrame:
        """The average effect on the treated, from a ``sunab`` term: overall, or `by` each of those.

        The frame has ``level``, ``estimate``, ``se``, ``t``, ``p``, ``lower`` and ``upper``.
        """
        from lineal.fitting.answers.treatment import average_effects

        return average_effects(self._model, by, read_level(level))

    def pretrends(self) -> lineal.WaldTest:
        """The test that the effects before treatment are all 0.

        They are those of ``sunab`` by period, or of the levels of ``i()`` before its reference.
        """
        from lineal.fitting.answers.treatment import pretrends

        return pretrends(self._model)

    def _instruments(self) -> InstrumentedKind:
        from lineal.kinds.instrumented.kind import InstrumentedKind

        return own_kind(self._model.solution, InstrumentedKind)

    # New rows

    def predict(
        self,
        data: Data | Matrix,
        scale: Scale = "model",
        *,
        random: bool = True,
        unseen: Unseen = None,
    ) -> Array:
        """One value for each row, or else NaN, with one warning that counts the causes.

        `scale` is ``"model"`` for the response as written, ``"original"`` to undo its
        transformation, or ``"mean"`` to add the normal-theory correction to a logarithm.
        A fit with one predictor also takes its bare values: ``predict(2000)``.

        With ``unseen="mean"``, a new level of a category or of an absorbed factor takes the average
        effect of the fitted rows.

        A mixed fit adds each level's effect, which is 0 for a new one. With ``random=False`` it
        predicts for the population, and needs no labels.

        >>> import lineal
        >>> fit = lineal.fit("log10(y) ~ x", {"x": [1, 2, 3], "y": [10, 100, 1000]})
        >>> fit.predict({"x": [4]}, scale="original")
        array([10000.])
        """
        return predicting.predict_values(
            self._model, data, scale=scale, random=random, unseen=unseen
        )

    def predict_frame(
        self,
        data: Data | Matrix,
        interval: Literal["confidence", "prediction", "conformal"] | None = None,
        level: float | None = None,
        weights: PerRow = None,
        scale: Scale = "model",
        *,
        random: bool = True,
        unseen: Unseen = None,
    ) -> pl.DataFrame:
        """``fit``, with an interval ``lower`` and ``upper``, then ``status`` and ``extrapolated``.

        In a prediction interval, a new row's error variance is `sigma`² over its `weights`; True
        stands for the fit's own expression. `level` is 0.95 by default, or that of the fit's
        `conformal` limits. `scale`, `random` and `unseen` are as for `predict`.

        >>> import lineal
        >>> fit = lineal.fit("y ~ g", {"g": list("aabb"), "y": [1, 2, 5, 7]})
        >>> fit.predict_frame({"g": ["b", "z"]}).rows()
        [(6.0, 'ok', False), (None, 'unseen_level', False)]
        """
        import polars as pl

        return pl.concat(
            predicting.predict_frames(
                self._model,
                data,
                interval,
                level,
                weights,
                scale=scale,
                random=random,
                unseen=unseen,
            )
        )

    def residuals(self, data: Data | Matrix) -> Array:
        """The response less the prediction, for each row."""
        return predicting.predict_values(self._model, data, residuals=True)

    def conformal(self, data: Data | Matrix, level: float = 0.9, by: Names = None) -> Fit:
        """This fit, holding limits that cover a share `level` of new rows, whatever their errors.

        `data` must be rows that were not fitted. With `by`, each value of that column gets limits
        of its own. ``predict_frame(new, interval="conformal")`` uses them.

        >>> import lineal
        >>> fit = lineal.fit("y ~ x", {"x": [0, 1, 2], "y": [0, 1, 2]})
        >>> held_out = {"x": [0] * 9, "y": [-1, 0, 0, 0, 0, 1, 1, 2, 6]}
        >>> fit.conformal(held_out, 0.8).predict_frame({"x": [2]}, "conformal").row(0)[:3]
        (2.0, 1.0, 8.0)
        """
        from lineal.fitting.predicting.conformal import with_conformal_limits

        return Fit(with_conformal_limits(self._model, data, level, by))

    def score(
        self,
        data: Data | Matrix,
        weights: PerRow = None,
        *,
        interval: Literal["prediction", "conformal"] | None = None,
        level: float | None = None,
    ) -> Score:
        """`n`, `r2`, `mse`, `rmse` and `mae` on these rows, which count equally without `weights`.

        ``weights=True`` stands for the fit's own expression. With an `interval`, the score also
        has its `coverage`, and the shares `below` and `above` it.

        >>> import lineal
        >>> lineal.fit_arrays([1, 2, 3], [6, 11, 16]).score(([4, 5], [22, 25]))
        Score(n=2, r2=0.5555555555555556, mse=1.0, rmse=1.0, mae=1.0)
        """
        return predicting.score(self._model, data, weights, interval, level)

    def update(self, data: Data | Matrix, weights: PerRow = None) -> Fit:
        """The fit to the old rows and these together, under the same options.

        >>> import lineal
        >>> lineal.fit_arrays([1, 2], [6, 11]).update(([3, 4], [17, 21])).coef
        array([1. , 5.1])
        """
        from lineal.fitting.combining import update

        return announced(update(self._model, data, weights))

    # Answers

    def effects(
        self,
        data: Data | Matrix,
        of: Names = None,
        by: Names = None,
        at: Mapping[str, Any] | None = None,
        *,
        level: float = 0.95,
        weights: PerRow = None,
        weighted: bool = False,
    ) -> pl.DataFrame:
        """The average effect of each column in `of` (by default all), through every term.

        It is a slope or, for a category or a 0/1 column, each level's difference from the
        reference. `by` averages within groups, and `at` first sets columns to a value, or to each
        of several. The frame has ``column``, ``level``, ``estimate``, ``se``, ``t``, ``p``,
        ``lower`` and ``upper``. Rows count equally unless `weighted` asks for the fit's weights.

        >>> import lineal
        >>> data = {"x": [1, 2, 3, 4, 5], "y": [2, 6, 12, 20, 30]}
        >>> lineal.fit("y ~ x + I(x**2)", data).effects(data)["estimate"].round(9).to_list()
        [7.0]
        """
        from lineal.fitting.answers.effects import effects

        return effects(
            self._model, data, of, by=by, at=at, level=level, weights=weights, weighted=weighted
        ).announced()

    def means(
        self,
        data: Data | Matrix,
        of: str | Sequence[str],
        at: Mapping[str, Any] | None = None,
        pairs: bool | Literal["tukey", "dunnett"] = False,
        *,
        by: Names = None,
        level: float = 0.95,
        weights: PerRow = None,
        weighted: bool = False,
    ) -> pl.DataFrame:
        """The average prediction with every row set to each level of `of`, framed as `effects`.

        A number takes its levels from `at`, and several columns give each combination of theirs.
        `pairs` gives their differences, in which the reference level is subtracted:

        - ``"tukey"``: all pairs, with p-values and limits that hold for the whole family.
        - ``"dunnett"``: the same for each level against the reference.
        - True: all pairs, with Holm's p-values. The limits are not adjusted, as a warning says.

        >>> import lineal
        >>> data = {"g": list("aabb"), "y": [1, 3, 5, 9]}
        >>> lineal.fit("y ~ g", data).means(data, "g").select("level", "estimate").rows()
        [('a', 2.0), ('b', 7.0)]
        """
        from lineal.fitting.answers.effects import means

        return means(
            self._model,
            data,
            of,
            by=by,
            at=at,
            pairs=pairs,
            level=level,
            weights=weights,
            weighted=weighted,
        ).announced()

    def estimate(self, expression: str, level: float = 0.95) -> lineal.Estimate:
        """Any smooth function of the coefficients, with its error by the delta method.

        >>> import lineal
        >>> fit = lineal.fit("y ~ x + I(x**2)", {"x": [0, 1, 2, 3, 4], "y": [0, 3, 5, 3, 0]})
        >>> round(fit.estimate("-x / (2 * I(x**2))").estimate, 9)
        2.0
        """
        from lineal.inference.answers.delta_method import estimate

        return estimate(self._model.estimates, expression, read_level(level))

    def invert(
        self,
        y: ArrayLike,
        level: float = 0.95,
        *,
        interval: Literal["prediction", "confidence"] = "prediction",
        weights: ArrayLike | None = None,
        scale: Literal["model", "original"] = "model",
    ) -> lineal.Calibration:
        """Calibration: the x at which a straight line gives each `y`, with Fieller's limits.

        A ``"prediction"`` interval allows for the reading's own error, of variance `sigma`² over
        `weights`; the mean of m readings has weight m. True stands for the fit's own expression,
        at the estimate. A ``"confidence"`` interval takes `y` as exact.

        `y` is on the scale of the response as written, such as ``log(signal)``, or with
        ``scale="original"`` in the column's own units. The result says if x is `extrapolated`.

        >>> import lineal
        >>> found = lineal.fit("y ~ x", {"x": [1, 2, 3, 4], "y": [6, 11, 17, 21]}).invert(13.75)
        >>> round(found.estimate, 2), round(found.lower, 2), round(found.upper, 2)
        (2.5, 1.93, 3.07)
        """
        return predicting.invert(
            self._model, y, level=level, interval=interval, weights=weights, scale=scale
        )

    # Inference

    def with_vcov(
        self, vcov: Vcov, data: Data | Matrix | None = None, weights: PerRow = None
    ) -> Fit:
        """The same fit under another covariance. All but ``"iid"`` need the fitted rows."""
        from lineal.fitting.revisiting import with_covariance

        model = with_covariance(self._model, read_vcov(vcov), data, weights)
        of_kinds = (note for kind in model.solution.kinds for note in kind.notes())
        single.announce((*model.covariance.notes, *of_kinds))
        return Fit(model)

    def anova(self, type: Literal[1, 2, 3] = 2) -> pl.DataFrame:
        """``term``, ``df``, ``sum_sq``, ``f``, ``p``: classical tests, whatever the covariance.

        A fit with robust errors gets a warning, since `test` is the one that follows them.
        Type 3 adds each term after all the others, as with sum-to-zero contrasts. A mixed fit adds
        ``df2``, the denominator's degrees of freedom, and has no row for the residuals.
        """
        from lineal.fitting.answers.nested_tests import term_tests

        return _frame(term_tests(self._model, type))

    def importance(self) -> pl.DataFrame:
        """Each ``term``'s ``share`` of R²: what it adds, averaged over the orders of the terms.

        The shares add up to `r2`, or to `r2_within`. Past 20 terms the orders are sampled.

        >>> import lineal
        >>> data = {"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "y": [0, 1, 3, 4]}
        >>> lineal.fit("y ~ a + b", data).importance()["share"].round(2).to_list()
        [0.9, 0.1]
        """
        import polars as pl

        from lineal.fitting.answers.importance import importance

        names = pl.Series([term.name for term in self._model.plan.terms], dtype=pl.String)
        return pl.DataFrame({"term": names, "share": importance(self._model).values}).fill_nan(None)

    @property
    def subsets(self) -> pl.DataFrame:
        """From `lineal.select`, the best ``terms`` of each ``size``, in columns.

        With them are ``rss``, ``aic``, ``bic`` and any ``cv``, the held-out mean squared error.
        """
        import polars as pl

        if self._model.subsets is None:
            raise UnavailableError("Only a fit from lineal.select has subsets.")
        return pl.DataFrame(self._model.subsets.columns())

    def vif(self) -> pl.DataFrame:
        """``term``, ``gvif``, ``df``, ``gvif_adj``: how much the others inflate each variance."""
        from lineal.inference.anova import vif

        return _frame(vif(self._model.solution))

    def test(self, hypotheses: str | Sequence[str], *more: str) -> lineal.WaldTest:
        """The joint F test of linear hypotheses, under the fit's covariance.

        >>> import lineal
        >>> fit = lineal.fit("y ~ x", {"x": [1, 2, 3, 4], "y": [6, 11, 17, 21]})
        >>> round(fit.test("x = 5").p, 3), fit.test("x = 5, Intercept = 0").df1
        (0.742, 2)
        """
        from lineal.inference.wald import wald_test

        is_one = isinstance(hypotheses, str) or not np.iterable(hypotheses)
        texts: Any = [hypotheses] if is_one else hypotheses
        return wald_test(self._model.estimates, [*texts, *more])

    def wild_test(
        self,
        hypothesis: str,
        data: Data | Matrix,
        draws: int = 9999,
        seed: int = 0,
        *,
        cluster: PerRow = None,
        weights: PerRow = None,
    ) -> lineal.WildTest:
        """The wild cluster bootstrap of one hypothesis's t, for when clusters are few.

        It imposes the null, and draws Rademacher signs: all 2^G, if that is at most `draws`.
        `cluster` is a column or its labels; by default, the column that the fit is clustered on.
        """
        from lineal.fitting.examining import wild_test

        return wild_test(
            self._model, hypothesis, data, draws=draws, seed=seed, cluster=cluster, weights=weights
        )

    def influence(self, data: Data | Matrix, weights: PerRow = None) -> pl.DataFrame:
        """How much each fitted row moves the fit; null for an input row that was not used."""
        from lineal.fitting.examining import influence_frame

        return influence_frame(self._model, data, weights)

    def diagnose(self, data: Data | Matrix, weights: PerRow = None) -> lineal.Diagnosis:
        """Checks of the model's assumptions on the fitted rows. Print it for the findings."""
        from lineal.fitting.examining import diagnose

        return diagnose(self._model, data, weights)

    # Pictures and files

    def plot(
        self,
        data: Data | Matrix | None = None,
        kind: str = "fit",
        *,
        ax: Axes | None = None,
        weights: PerRow = None,
        terms: Names = None,
        of: str | None = None,
        along: str | None = None,
        by: str | None = None,
        at: Mapping[str, Any] | None = None,
        interval: Literal["confidence", "prediction"] | None = None,
    ) -> Figure:
        """Draw the fit on `data`, a check of it, or an answer from it.

        `kind` is ``"fit"``, ``"residuals"``, ``"qq"``, ``"scale_location"``, ``"leverage"``;
        ``"coefficients"`` or ``"event"`` (an ``i()`` term by period), which need no data and take
        `terms`; ``"means"``, the average prediction along the column `of`; or ``"effects"``, the
        effect of `of` along the column `along`. The last two take `by` and `at`, as the methods of
        those names do. ``"random_effects"`` draws those of a mixed fit, and ``"importance"`` each
        term's share of R²; neither needs data.

        The band around a fitted curve is for its mean or, with ``interval="prediction"``, for a
        new row.
        """
        from lineal.plots.choosing import plot

        choices = {"terms": terms, "of": of, "along": along, "by": by, "at": at}
        choices["interval"] = interval
        return plot(self._model, data, kind, ax, weights, choices)

    def plot_convergence(self, *, ax: Axes | None = None) -> Figure:
        """Draw an iterative solver's excess loss and, for two coefficients, their path."""
        from lineal.plots.choosing import plot

        return plot(self._model, None, "convergence", ax, None, {})

    def plot_path(self, *, ax: Axes | None = None) -> Figure:
        """Draw the coefficients and the cross-validated error against the penalty."""
        from lineal.plots.choosing import plot

        return plot(self._model, None, "path", ax, None, {})

    def report(self, data: Data | Matrix, path: Path, weights: PerRow = None) -> None:
        """Write one self-contained HTML page about the fit and its rows, findings first."""
        from lineal.text.report import write_report

        write_report(self._model, data, read_path(path), weights)

    def to_sql(self, dialect: str) -> str:
        """One SQL expression that gives `predict`, and NULL where that has no answer.

        The dialects are sqlglot's, such as ``"postgres"``, ``"duckdb"`` or ``"sqlite"``.
        """
        from lineal.sql.scoring import prediction_sql

        return prediction_sql(self._model, dialect)

    def save(self, path: Path) -> None:
        """Write the model as JSON, for `lineal.load`. A failed write leaves an old file whole."""
        from lineal.model.encoding import encode_model
        from lineal.model.file import write

        write(encode_model(self._model), read_path(path))


def announced(model: Model) -> Fit:
    """The `Fit` for a new model, after giving its warnings."""
    single.announce(model.notes)
    return Fit(model)


def _frame(columns: dict[str, Any]) -> pl.DataFrame:
    import polars as pl

    return pl.DataFrame(columns).fill_nan(None)
