"""What ``lineal fit`` and ``lineal show`` print for a reader, of one fit or of many."""

from typing import TYPE_CHECKING

from lineal.cli.flag_checks import DEFAULT_LEVEL
from lineal.cli.frame_grids import frame_text
from lineal.cli.json_output import fits_object, to_json
from lineal.cli.spelling import as_flag
from lineal.support.messages import counted, printable
from lineal.text.summary import LABEL_WIDTH, summary_text

if TYPE_CHECKING:
    from lineal import Fit, Fits

_MOST_LINES = 200
"""Groups may be millions, and nobody reads more of their table than this on a terminal."""


def fit_text(fit: "Fit", level: float = DEFAULT_LEVEL) -> str:
    """The fit's summary, in which notes name flags."""
    return summary_text(fit._model, as_flag, level)


def fits_output(fits: "Fits", *, as_json: bool, level: float | None = None) -> str:
    """Each response's summary, or one table of the groups. `level` is None if not asked for."""
    if as_json:
        return to_json(fits_object(fits, level or DEFAULT_LEVEL))
    if not fits._collection.of_responses:
        return _groups_text(fits, level)
    label = fits._collection.keys.columns[0].capitalize().ljust(LABEL_WIDTH)
    return "\n\n\n".join(
        f"{label}{printable(str(response))}\n{fit_text(fit, level or DEFAULT_LEVEL)}"
        for response, fit in fits.items()
    )


def _groups_text(fits: "Fits", level: float | None) -> str:
    """The limits make the table wide, so they are shown only if a level was asked for."""
    table = fits.table().drop("lower", "upper") if level is None else fits.table(level)
    lines = [frame_text(table.head(_MOST_LINES))]
    if table.height > _MOST_LINES:
        more = counted(table.height - _MOST_LINES, "more line")
        lines.append(f"… and {more}; --table and --json give them all")
    if fits.n_dropped:
        lines.append(f"\nRows dropped for missing values: {fits.n_dropped:,}")
    return "\n".join(lines)
