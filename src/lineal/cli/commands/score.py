"""``lineal score``: measures how well a saved model predicts the rows of some files."""

from collections.abc import Sequence

from lineal.cli.flags import ReadFlags
from lineal.cli.json_output import to_json
from lineal.cli.paths import input_files, load_one
from lineal.cli.scale_note import note_scale
from lineal.cli.terminal import emit
from lineal.model.score import Score
from lineal.support.messages import number
from lineal.text.summary import labelled_lines


def run_score(
    model_path: str,
    paths: Sequence[str],
    reading: ReadFlags,
    *,
    weights: str | bool | None,
    as_json: bool,
) -> None:
    fit = load_one(model_path)
    score = fit.score(input_files(paths, reading), weights)
    emit(to_json(score) if as_json else _score_text(score))
    note_scale(fit._model.plan, "Errors")


def _score_text(score: Score) -> str:
    facts = [
        ("Rows", f"{score.n:,} scored"),
        ("R²", number(score.r2)),
        ("MSE", number(score.mse)),
        ("RMSE", number(score.rmse)),
        ("MAE", number(score.mae)),
    ]
    return "\n".join(labelled_lines(facts))
