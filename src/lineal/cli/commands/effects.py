"""``lineal effects``: a saved model's average effects or adjusted means, over some rows."""

from collections.abc import Sequence
from functools import partial

from lineal.cli.flag_checks import DEFAULT_LEVEL, at_most_one, given, refuse, values_by_name
from lineal.cli.flags import EffectFlags, ReadFlags
from lineal.cli.inputs import input_rows, rereadable
from lineal.cli.paths import check_outputs, load_one
from lineal.cli.scale_note import note_scale
from lineal.cli.table_output import check_table_path, show_table
from lineal.cli.terminal import say
from lineal.errors import OptionError
from lineal.fitting.answers.effects import effects, means
from lineal.fitting.options import read_level
from lineal.support.messages import listing

_MOST_REFERENCES = 8
"""The reference levels that a note names, which keeps it to a line or two."""


def run_effects(
    model_path: str, paths: Sequence[str], reading: ReadFlags, flags: EffectFlags, *, as_json: bool
) -> None:
    pairs = _pairs(flags)
    wants_means = flags.means or bool(pairs)
    _check_flags(flags, wants_means)
    data = input_rows(paths, reading)
    check_outputs(given(flags, "table", "plot"), data=data, models=[model_path])
    model = load_one(model_path)._model
    at = values_by_name(flags.at, model.plan.predictor_columns)
    level = flags.level or DEFAULT_LEVEL

    with rereadable(data) as data:
        if flags.plot is not None:
            from lineal.plots.choosing import save_plot

            choices = {"of": flags.of, "along": flags.along, "by": flags.by, "at": at}
            save_plot(model, data, flags.plot, "means" if wants_means else "effects", choices)
            if not (flags.table or as_json):
                return
        question = partial(means, pairs=pairs) if wants_means else effects
        answer = question(
            model,
            data,
            flags.of,
            by=flags.by,
            at=at,
            level=level,
            weights=None,
            weighted=flags.weighted,
        )

    show_table(answer.announced(), path=flags.table, as_json=as_json)
    if answer.references:
        references = [f"{name} = {label}" for name, label in answer.references.items()]
        say("note", f"Levels are compared with {listing(references, _MOST_REFERENCES)}.")
    note_scale(model.plan, "Estimates")


def _pairs(flags: EffectFlags) -> str | bool:
    """The value of the option ``pairs``."""
    adjustments = given(flags, "tukey", "dunnett")
    at_most_one(adjustments, "Compare all pairs, or each level with the reference.")
    return next(iter(adjustments), flags.pairs)


def _check_flags(flags: EffectFlags, wants_means: bool) -> None:
    if wants_means:
        if not flags.of:
            raise OptionError("Means are of a column's levels. Name it with --of.")
        refuse(given(flags, "along"), "is for a plot of an effect. Means are drawn along --of.")
    if flags.level is not None:
        read_level(flags.level)
    check_table_path(flags.table)
    if flags.plot is None:
        refuse(given(flags, "along"), "is the horizontal axis of a plot. Add --plot.")
    else:
        from lineal.plots.choosing import check_plot_path

        not_drawn = given(flags, "pairs", "tukey", "dunnett", "weighted", "level")
        refuse(not_drawn, "does not go with --plot. Leave out one of them.")
        check_plot_path(flags.plot)
