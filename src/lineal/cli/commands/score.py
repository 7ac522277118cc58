"""``lineal score``: measures how well a saved model predicts the rows of some files."""

from collections.abc import Sequence
from typing import Any

from lineal.cli.flag_checks import at_most_one, given
from lineal.cli.flags import ReadFlags, ScoreFlags
from lineal.cli.inputs import input_rows
from lineal.cli.json_output import to_json
from lineal.cli.paths import load_one
from lineal.cli.scale_note import note_scale
from lineal.cli.terminal import emit
from lineal.model.score import Score
from lineal.support.messages import number
from lineal.text.summary import labelled_lines


def run_score(
    model_path: str,
    paths: Sequence[str],
    reading: ReadFlags,
    flags: ScoreFlags,
    *,
    as_json: bool,
) -> None:
    at_most_one(given(flags, "weights", "own_weights"), "Give one of them.")
    fit = load_one(model_path)
    data = input_rows(paths, reading)
    weights: Any = flags.own_weights or flags.weights
    score = fit.score(data, weights, interval=flags.interval, level=flags.level)
    emit(to_json(score.figures()) if as_json else _score_text(score))
    note_scale(fit._model.plan, "Errors")


def _score_text(score: Score) -> str:
    facts = [
        ("Rows", f"{score.n:,} scored"),
        ("R²", number(score.r2)),
        ("MSE", number(score.mse)),
        ("RMSE", number(score.rmse)),
        ("MAE", number(score.mae)),
    ]
    if score.coverage is not None:
        shares = f"{score.coverage:.1%}, with {score.below:.1%} below and {score.above:.1%} above"
        facts.append(("Coverage", shares))
    return "\n".join(labelled_lines(facts))
