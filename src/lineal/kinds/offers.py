"""The table of what each kind of model offers, with the reason and the remedy where it does not.

Every refusal of a feature to a kind comes from here, and so does the table in docs/fit.md.
"""

from collections.abc import Callable, Mapping
from enum import Enum, auto
from typing import NamedTuple, TypeVar

from lineal.design import Plan
from lineal.errors import FormulaError, LinealError, OptionError, UnavailableError
from lineal.inference.statistics import without_errors
from lineal.kinds.base import Kind
from lineal.kinds.registry import asked_for, kinds_of
from lineal.solvers import Solution, Solver
from lineal.support.messages import Message, advice, option

K = TypeVar("K", bound=Kind)


class Feature(Enum):
    """Something that not every kind of model can do."""

    ERRORS = auto()
    ROBUST_ERRORS = auto()
    LEVERAGE_ERRORS = auto()
    INTERVALS = auto()
    NORMAL_ERRORS = auto()
    CALIBRATION = auto()
    LIKELIHOOD = auto()
    ANOVA = auto()
    WILD_TEST = auto()
    INFLUENCE = auto()
    DIAGNOSTICS = auto()
    LEVERAGE_PLOT = auto()
    EFFECT_OF_FACTOR = auto()
    UPDATE = auto()
    ANY_SOLVER = auto()
    OTHER_KINDS = auto()
    WINDOWS = auto()
    CROSS_VALIDATION = auto()
    SUBSETS = auto()


class Lack(NamedTuple):
    """Why one kind does not offer one feature."""

    message: str
    """In which ``{what}`` stands for the thing that was asked for."""
    error: type[LinealError] = UnavailableError
    applies: Callable[[Plan], bool] = lambda plan: True
    otherwise: str = "no"
    """For the docs: where it is offered after all, if the lack does not always apply."""


class Offer(NamedTuple):
    """One row of the table. A kind that it does not name offers the feature."""

    title: str
    """For the docs."""
    lacks: Mapping[str, Lack]
    """By the kind's name. Where a fit has two of these kinds, the first gives the reason."""
    needs_errors: str | None = None
    """What to call the feature, if a fit without standard errors lacks it.

    That is every penalised fit, and a fit by a solver that kept no summary. The reason is then
    the solver's own.
    """


def _for_both(lack: Lack) -> dict[str, Lack]:
    return {"instrumented": lack, "absorbed": lack}


def _for_losses(message: str, error: type[LinealError] = UnavailableError) -> dict[str, Lack]:
    """The `message` goes on from "A robust fit" or "A quantile fit"."""
    return {name: Lack(f"A {name} fit " + message, error) for name in ("robust", "quantile")}


_USE_HC1 = "use " + option("vcov", "HC1") + " for robust errors"
_NO_LEVERAGES = {
    "instrumented": Lack(
        "{what} rests on leverages, which have no one meaning with instruments. " + advice(_USE_HC1)
    ),
    "absorbed": Lack(
        "{what} needs exact leverages, which several absorbed factors do not give. "
        + advice("absorb only the largest, and write the others as C(...)", _USE_HC1),
        applies=lambda plan: len(plan.absorbed) > 1,
        otherwise="one factor",
    ),
    **_for_losses(
        "has no {what}, which rests on the leverages of least squares. " + advice(_USE_HC1)
    ),
}
_NO_INTERVALS = Lack(
    "An interval needs the errors of the absorbed effects, which are not computed. "
    "Write the factors as terms, C(...), to have one. "
    + advice("for a new row's, use " + option("conformal", text="conformal()"))
)
_NO_ROBUST_ERRORS = Lack(
    "A mixed fit's errors follow from its random terms, so it takes no "
    + option("vcov")
    + ". "
    + advice("add a random term for each cluster", "leave the random terms out, and cluster")
)
_NO_SQUARES = _for_losses(
    "has no {what}, since it does not make its residuals' sum of squares least. Compare terms with "
    "test(), and fits with score() on held-out rows."
)
_NOT_LEAST_SQUARES = Lack(
    "A fit with instruments has no {what}, since it does not make its residuals' sum of squares "
    "least. Use test() and iv_tests()."
)
_LEAVE_OUT_AR1 = "leave out " + option("errors")
_SERIAL_ERRORS = Lack(
    "AR(1) errors are a model of the covariance, so the fit takes no "
    + option("vcov")
    + ". Leave out one or the other."
)

TABLE = {
    Feature.ERRORS: Offer(
        "standard errors, `test`, `estimate`, `vif`", lacks={}, needs_errors="standard errors"
    ),
    Feature.ROBUST_ERRORS: Offer(
        "robust and clustered errors",
        lacks={"mixed": _NO_ROBUST_ERRORS, "serial": _SERIAL_ERRORS},
        needs_errors="standard errors, robust or not",
    ),
    Feature.LEVERAGE_ERRORS: Offer(
        "HC2 and HC3",
        lacks=_NO_LEVERAGES | {"mixed": _NO_ROBUST_ERRORS, "serial": _SERIAL_ERRORS},
        needs_errors="standard errors, robust or not",
    ),
    Feature.INTERVALS: Offer(
        "intervals for the mean",
        lacks={"absorbed": _NO_INTERVALS},
        needs_errors="intervals",
    ),
    Feature.NORMAL_ERRORS: Offer(
        "intervals for new rows",
        lacks=_for_losses(
            "does not take its errors to be normal, as {what} would. "
            + advice(
                "for limits that cover, use " + option("conformal", text="conformal()"),
                "fit two quantiles",
            )
        )
        | {"absorbed": _NO_INTERVALS},
        needs_errors="intervals",
    ),
    Feature.CALIBRATION: Offer(
        '`invert`, and `scale="mean"`',
        lacks={
            **_for_losses(
                "does not take its errors to be normal, as {what} would. "
                + advice(
                    "use " + option("interval", "confidence") + " to invert",
                    option("scale", "original") + " to predict",
                )
            ),
            "mixed": Lack(
                "A mixed fit does not offer {what}, which would depend on what is known of the "
                "row's levels."
            ),
        },
        needs_errors="error variance, which the mean's correction needs",
    ),
    Feature.LIKELIHOOD: Offer(
        "`loglik`, `aic`, `bic`",
        lacks={"instrumented": _NOT_LEAST_SQUARES, **_NO_SQUARES},
        needs_errors="likelihood",
    ),
    Feature.ANOVA: Offer(
        "`anova`, of one fit or several",
        lacks={
            "instrumented": _NOT_LEAST_SQUARES,
            **_NO_SQUARES,
            "serial": Lack(
                "A fit with AR(1) errors has no {what}, whose sums of squares assume independent "
                "rows. Use test()."
            ),
        },
        needs_errors="analysis of variance",
    ),
    Feature.WILD_TEST: Offer(
        "`wild_test`",
        lacks={
            "instrumented": Lack(
                "The wild bootstrap redraws one equation's residuals, and a fit with instruments "
                "has two. Test the reduced form instead: the response on the instruments and "
                "other terms."
            ),
            **_for_losses("has no wild bootstrap, which refits by least squares. Use test()."),
            "mixed": Lack(
                "A mixed fit has no wild bootstrap, which ignores its levels. Use test()."
            ),
            "serial": Lack("A fit with AR(1) errors has no wild bootstrap. Use test()."),
        },
        needs_errors="hypothesis tests",
    ),
    Feature.INFLUENCE: Offer(
        "`influence`",
        lacks=_NO_LEVERAGES
        | _for_losses("has no measures of influence, which are those of least squares.")
        | {
            "mixed": Lack("A mixed fit has no measures of influence. Plot its levels' effects."),
            "serial": Lack("A fit with AR(1) errors has no measures of influence."),
        },
        needs_errors="influence measures",
    ),
    Feature.DIAGNOSTICS: Offer(
        "`diagnose`",
        lacks=_for_both(
            Lack(
                "The residual tests assume an ordinary fit, without absorbed effects or "
                "instruments. Look at the plots of the residuals."
            )
        )
        | _for_losses(
            "has no residual tests, which are those of least squares. Look at the plots of its "
            "residuals, or diagnose the fit without " + option("loss") + "."
        )
        | {
            "mixed": Lack(
                "The residual tests assume independent rows, which a mixed fit does not. Look at "
                "the plots of its residuals and of its levels' effects."
            ),
            "serial": Lack(
                "The residual tests assume independent rows, which AR(1) errors are not. "
                + advice("look at the plots of the residuals", _LEAVE_OUT_AR1)
            ),
        },
        needs_errors="diagnostics",
    ),
    Feature.LEVERAGE_PLOT: Offer(
        "the leverage plot",
        lacks=_for_both(
            Lack("A fit with absorbed effects or instruments does not keep its leverages.")
        )
        | _for_losses("has no leverages.")
        | {
            "mixed": Lack("A mixed fit has no leverages."),
            "serial": Lack("A fit with AR(1) errors has no leverages."),
        },
        needs_errors="leverages",
    ),
    Feature.EFFECT_OF_FACTOR: Offer(
        "`effects` and `means` of any column",
        lacks={
            "absorbed": Lack(
                "{what} is absorbed, so what changing it would do is not estimated, and has no "
                "error. See fixed_effects(), or write it among the terms: a label as C({what}).",
                otherwise="not of an absorbed one",
            ),
            "mixed": Lack(
                "{what} is only in the random terms, whose effects average 0. See "
                "random_effects(), or add it as a fixed term.",
                otherwise="of the fixed terms",
            ),
        },
    ),
    Feature.UPDATE: Offer(
        "`update`, `merge`",
        lacks={
            "absorbed": Lack(
                "New rows would change the absorbed effects of the old ones, which are not kept. "
                "Only a fit with one absorbed factor, and no slopes or instruments, can take more. "
                "Fit all again.",
                applies=lambda plan: (
                    len(plan.absorbed) > 1 or plan.n_instrumented > 0 or any(plan.slope_variables)
                ),
                otherwise="one factor, and no slopes or instruments",
            ),
            **_for_losses(
                "cannot take more rows, since they would change how much each old row counts, and "
                "those are not kept. Fit all again."
            ),
            "mixed": Lack(
                "A mixed fit cannot take more rows. Fit all again, which takes one pass."
            ),
            "serial": Lack(
                "A fit with AR(1) errors cannot take more rows, which would change rho. "
                "Fit all again."
            ),
        },
    ),
    Feature.ANY_SOLVER: Offer(
        "`penalty=`, or a choice of `solver=`",
        lacks=_for_both(
            Lack(
                "Absorbed effects and instruments are fitted exactly, by projection, so they take "
                "no penalty and no other solver. "
                + advice(
                    "leave out " + option("penalty") + " and " + option("solver"),
                    "write the effects as terms, C(...)",
                ),
                OptionError,
            )
        )
        | _for_losses(
            "has a method of its own, so it takes no penalty and no other solver. Leave those out.",
            OptionError,
        )
        | {
            "mixed": Lack(
                "A mixed fit maximises its likelihood, so it takes no penalty and no other solver. "
                "Leave those out.",
                OptionError,
            ),
            "serial": Lack(
                "A fit with AR(1) errors maximises its likelihood, so it takes no penalty and no "
                "other solver. Leave those out.",
                OptionError,
            ),
        },
    ),
    Feature.OTHER_KINDS: Offer(
        "another kind as well",
        lacks=_for_losses(
            "has only plain terms: no absorbed or random effects, no instruments, and no AR(1) "
            "errors. " + advice("write a factor as a term, C(...)", "leave out " + option("loss")),
            OptionError,
        )
        | {
            "mixed": Lack(
                "Random terms do not go with absorbed effects or instruments. Make each factor "
                "random, (1 | g), or write it as a term, C(g).",
                FormulaError,
            ),
            "serial": Lack(
                "AR(1) errors go only with plain terms: no absorbed or random effects, and no "
                "instruments. "
                + advice(
                    "write a factor as a term, C(...)",
                    _LEAVE_OUT_AR1 + " and use Newey-West errors",
                ),
                OptionError,
            ),
        },
    ),
    Feature.WINDOWS: Offer(
        "`fit_rolling`",
        lacks=_for_both(
            Lack(
                "A window is solved from sums of its rows, which absorbed effects and instruments "
                "do not fit into. Write a small factor as C(...), or fit each group with by=.",
                FormulaError,
            )
        )
        | {
            "penalized": Lack(
                "The only penalty of a rolling fit is ridge with a given alpha: "
                + option("ridge", 0.1, text="penalty=lineal.L2(0.1)")
                + ", say. Cross-validation would let each window see the future.",
                OptionError,
                otherwise="ridge with a given alpha",
            )
        }
        | _for_losses("cannot be rolled, since a window is solved from sums.", OptionError)
        | {
            "mixed": Lack("A window has no random effects. Fit each group with by=.", FormulaError),
            "serial": Lack("A window has no AR(1) errors. " + advice(_LEAVE_OUT_AR1), OptionError),
        },
    ),
    Feature.CROSS_VALIDATION: Offer(
        "`cross_validate`",
        lacks={
            "instrumented": Lack(
                "Cross-validation judges prediction, which a fit with instruments does not aim "
                "at. To predict, leave the instruments out and write their terms like any other.",
                FormulaError,
            ),
            "absorbed": Lack(
                "A fold may hold a whole level, whose absorbed effect the other folds cannot give. "
                "Write the effects as terms, C(...), and past 5,000 levels add "
                + option("solver", "lsmr")
                + ".",
                FormulaError,
            ),
            **_for_losses(
                "cannot be cross-validated in one pass, which takes sums of the rows. Fit some "
                "rows with " + option("where") + ", and score the others.",
                OptionError,
            ),
            "mixed": Lack(
                "A mixed fit is not cross-validated, since the answer depends on whether new rows "
                "are of known levels. Fit some rows with "
                + option("where")
                + ", and score the others.",
                FormulaError,
            ),
            "serial": Lack(
                "A fit with AR(1) errors is not cross-validated, since a fold's errors are related "
                "to the others'. Fit the earlier rows with "
                + option("where")
                + ", and score the later ones.",
                OptionError,
            ),
        },
    ),
    Feature.SUBSETS: Offer(
        "`select`, `importance`",
        lacks={
            "penalized": Lack(
                "The search for the best terms is by exact least squares, so it takes no penalty "
                "and no other solver. Leave those out.",
                OptionError,
            ),
            "instrumented": _NOT_LEAST_SQUARES,
            **_NO_SQUARES,
            "mixed": Lack("A mixed fit has no {what}, since its variances change with its terms."),
            "serial": Lack("A fit with AR(1) errors has no {what}, as rho changes with its terms."),
        },
        needs_errors="shares of R²",
    ),
}

_ONLY_WITH = {
    "serial": "Only a fit with AR(1) errors has a rho. " + advice("use " + option("errors", "ar1")),
    "absorbed": "This fit absorbed no effects. Name them after a bar: y ~ x | firm.",
    "instrumented": "This fit has no instruments. Write them as y ~ x | d ~ z.",
    "mixed": "This fit has no random effects. Write them in parentheses: y ~ x + (1 | g).",
    "robust": "Only a Huber or MM fit has robust weights. " + advice("use " + option("loss", "mm")),
}
"""What any other fit says, when it is asked for something that only this kind has."""


def refusal(
    feature: Feature, subject: Solution | Plan, what: str = "", solver: Solver | None = None
) -> LinealError | None:
    """The error that refuses the feature; None if it is offered.

    The `subject` is a fit, or the plan of one that is yet to be made, perhaps by this `solver`.
    `what` names the thing asked for, where the feature covers several.
    """
    offer = TABLE[feature]
    if isinstance(subject, Plan):
        plan = subject
        names = [each.name for each in asked_for(plan, solver)]
    elif offer.needs_errors and subject.refusal is not None:
        return without_errors(subject, offer.needs_errors)
    else:
        plan = subject.coding.basis.plan
        names = [kind.name for kind in kinds_of(subject)]
    for name, lack in offer.lacks.items():
        if name in names and lack.applies(plan):
            return error_of(feature, name, what)
    return None


def offers(feature: Feature, subject: Solution | Plan) -> bool:
    return refusal(feature, subject) is None


def require(
    feature: Feature, subject: Solution | Plan, what: str = "", solver: Solver | None = None
) -> None:
    """Raise the `refusal`, if there is one."""
    if error := refusal(feature, subject, what, solver):
        raise error


def error_of(feature: Feature, kind: str, what: str = "") -> LinealError:
    """The error in one cell of the table."""
    offer = TABLE[feature]
    lack = offer.lacks[kind]
    what = what or offer.needs_errors or ""
    # Part by part, so that the options which the message names stay options.
    parts = Message(lack.message).parts
    filled = (part.replace("{what}", what) if isinstance(part, str) else part for part in parts)
    return lack.error(Message(*filled))


def own_kind(solution: Solution, kind: type[K]) -> K:
    """The fit's kind of that class, for a question that no other kind can answer."""
    for each in solution.kinds:
        if isinstance(each, kind):
            return each
    raise UnavailableError(_ONLY_WITH[kind.name])
