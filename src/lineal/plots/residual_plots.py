"""The four classic pictures of the residuals."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from matplotlib.patheffects import withStroke
from matplotlib.transforms import Affine2D, Bbox

from lineal.drawing.canvas import COLOURS, MUTED
from lineal.inference.statistics import checked_factorization
from lineal.kernels import Array
from lineal.model import Model
from lineal.plots.clouds import draw_cloud, draw_trend
from lineal.plots.fit_plot import response_label
from lineal.plots.scenes import Scene
from lineal.plots.sketches import TAIL, Quantiles
from lineal.support.messages import counted

_RING_RADIUS = 4.5
"""In points, with the ring's line."""
_DIGIT_WIDTH = 0.65
"""As a share of the font's size."""
_SIDES = np.array([(1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (-1, 1), (1, -1), (-1, -1)])
"""Where a ring's number may go, the best first."""


def draw_residuals(ax: Axes, model: Model, scene: Scene) -> list[str]:
    cloud = scene.sketches["residuals"]
    caption = draw_cloud(ax, cloud) + draw_trend(ax, cloud)
    ax.axhline(0, color=MUTED, linewidth=0.8, zorder=3)
    ylabel = "Weighted residual" if scene.is_weighted else "Residual"
    ax.set(xlabel=f"Fitted {response_label(model.plan)}", ylabel=ylabel)
    if scene.is_weighted:
        caption.append("Each residual is multiplied by the root of its weight.")
    elif model.selection.weights is not None:
        caption.append("These rows came without the fit's weights, so they are not weighted.")
    return caption


def draw_qq(ax: Axes, model: Model, scene: Scene) -> list[str]:
    expected, found = _normal_scores(scene.sketches["qq"])
    area = float(np.interp(len(found), (30, 400, 3_000), (30, 14, 9)))
    ax.scatter(
        expected, found, area, COLOURS[0], alpha=0.8, linewidths=0, rasterized=len(found) > 500
    )
    ax.plot(expected[[0, -1]], expected[[0, -1]], color=COLOURS[1], linewidth=1.4, zorder=3)
    ax.set(xlabel="Normal quantile", ylabel=_residual_name(model).capitalize())
    return ["Normal errors would follow the line.", *_standardizing(model, scene)]


def _normal_scores(quantiles: Quantiles) -> tuple[Array, Array]:
    """Φ⁻¹((i - a) / (n + 1 - 2a)) against the i-th residual, with a as in R's ``ppoints``.

    Of many rows it takes every one in the tails, and between them evenly spaced scores.
    """
    from scipy.special import ndtr, ndtri

    n = int(quantiles.counts.sum())
    ranks = np.arange(1.0, min(n, 2 * TAIL) + 1)
    if n > 2 * TAIL:
        middle = np.ceil(n * ndtr(np.linspace(1, -1, 600) * ndtri(TAIL / n)))
        ranks = np.unique(np.concatenate([ranks[:TAIL], middle, n + 1 - ranks[:TAIL]]))
    a = 3 / 8 if n <= 10 else 1 / 2
    return ndtri((ranks - a) / (n + 1 - 2 * a)), quantiles.at(ranks)


def draw_scale_location(ax: Axes, model: Model, scene: Scene) -> list[str]:
    cloud = scene.sketches["scale_location"]
    caption = draw_cloud(ax, cloud) + draw_trend(ax, cloud)
    ax.set(xlabel=f"Fitted {response_label(model.plan)}", ylabel=f"√|{_residual_name(model)}|")
    ax.set_ylim(bottom=0)
    return caption + _standardizing(model, scene)


def draw_leverage(ax: Axes, model: Model, scene: Scene) -> list[str]:
    """Each row's residual against its leverage, with a contour of Cook's distance."""
    cloud = scene.sketches["leverage"]
    caption = draw_cloud(ax, cloud)
    ax.axhline(0, color=MUTED, linewidth=0.8, zorder=3)
    right = 1.12 * cloud.box.right or 1
    (bottom, top) = ax.get_ylim()
    room = 0.05 * (top - bottom)
    ax.set(xlim=(0, right), ylim=(bottom - room, top + room))
    ax.set(xlabel="Leverage", ylabel="Standardised residual")

    # Cook's distance is r² h / (rank (1 - h)), so it equals D where r = ±√(D rank (1 - h) / h).
    h = np.linspace(0, min(right, 1), 200)[1:]
    contour = np.sqrt(0.5 * checked_factorization(model.solution, "leverages").rank * (1 - h) / h)
    if contour[-1] < max(top, -bottom):
        for sign in (1, -1):
            ax.plot(h, sign * contour, color=COLOURS[1], linewidth=1, linestyle="--")
        caption.append("Beyond a dashed line, Cook's distance is over 0.5.")
    _, rows, x, y = scene.sketches["leaders"].table.T
    _ring_and_number(ax, rows, np.column_stack([x, y]), np.column_stack([cloud.x, cloud.y]))
    caption.append("The most influential rows are numbered, from 1.")
    return caption + _standardizing(model, scene)


def _ring_and_number(ax: Axes, rows: Array, places: Array, others: Array) -> None:
    """Rings the rows. Each number goes on the side of its ring where it hides the least."""
    to_points = ax.transData + Affine2D().scale(72 / ax.figure.dpi)
    frame = Bbox(to_points.transform(ax.viewLim.get_points()))
    rings = to_points.transform(places)
    dots = to_points.transform(others)
    taken = [_box(ring, np.full(2, _RING_RADIUS)) for ring in rings]
    font_size = FontProperties(size="small").get_size_in_points()
    halo = [withStroke(linewidth=2.5, foreground=ax.get_facecolor())]

    def harm(box: Bbox) -> tuple[bool, int, int]:
        """The worst kind comes first."""
        is_outside = frame.count_contains(box.corners()) < 4
        return is_outside, box.count_overlaps(taken), box.padded(_RING_RADIUS).count_contains(dots)

    for row, place, ring in zip(rows, places, rings, strict=True):
        label = f"{int(row) + 1:,}"
        half = np.array([_DIGIT_WIDTH * len(label), 1]) * font_size / 2
        offsets = _SIDES * (half + _RING_RADIUS + 1)
        boxes = [_box(ring + offset, half) for offset in offsets]
        harms = [harm(box) for box in boxes]
        side = harms.index(min(harms))
        taken.append(boxes[side])
        ax.scatter(place[:1], place[1:], 46, facecolors="none", edgecolors=COLOURS[1], zorder=5)
        ax.annotate(
            label,
            tuple(place),
            tuple(offsets[side]),
            textcoords="offset points",
            ha="center",
            va="center",
            fontsize=font_size,
            path_effects=halo,
            zorder=6,
        )


def _box(centre: Array, half: Array) -> Bbox:
    return Bbox([centre - half, centre + half])


def _residual_name(model: Model) -> str:
    return "standardised residual" if model.solution.refusal is None else "scaled residual"


def _standardizing(model: Model, scene: Scene) -> list[str]:
    if model.solution.refusal is not None:
        return ["This fit has no leverages, so residuals are over their root mean square."]
    return [f"Not drawn: {counted(scene.pinned, 'row')} of leverage 1."] if scene.pinned else []
