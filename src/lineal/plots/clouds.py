"""Draws any number of points: each of a few, or the density of many with the strays on top."""

from collections.abc import Callable, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, LogNorm
from matplotlib.ticker import EngFormatter, NullFormatter

from lineal.drawing.canvas import COLOURS, MUTED
from lineal.kernels import Array
from lineal.plots.sketches import CELLS, Cloud

_BLUES = LinearSegmentedColormap.from_list("blues", ["#c3daec", "#5b9fcd", "#155a91", "#08233f"])
_GREYS = LinearSegmentedColormap.from_list("greys", ["#dde1e5", "#858f99"])
_NEIGHBOURS = 6
"""A cell is a stray if at most this many of the 25 around it are occupied."""


_FEW_SOME_MANY = (30, 400, 3_000)
"""Numbers of points, between which their size and opacity fall."""
_FINE_GRID_FROM = 200_000
"""With fewer rows than this, most cells of the finest grid would hold one row or none."""
_LEAST_FOR_TREND = 20
_FEW_VALUES = 12
"""Up to so many distinct values of x, the trend just joins their means."""


def draw_cloud(
    ax: Axes,
    cloud: Cloud,
    colours: Sequence[str] | None = None,
    place: Callable[[Array], Array] = np.asarray,
) -> list[str]:
    """Returns what a caption should say. `colours` are by group; `place` puts x on its axis."""
    if cloud.thinned:
        _draw_density(ax, cloud, place, _BLUES if colours is None else _GREYS)
        return ["Shading counts the rows, and isolated ones are drawn as points."]
    count = len(cloud.x)
    area = float(np.interp(count, _FEW_SOME_MANY, (32, 22, 6)))
    repeated = count > 0 and cloud.counts.min() < cloud.counts.max()
    ax.scatter(
        place(cloud.x),
        cloud.y,
        s=area * (0.4 + 4 * np.sqrt(cloud.counts / cloud.counts.max())) if repeated else area,
        c=COLOURS[0] if colours is None else np.array(colours)[cloud.groups].tolist(),
        alpha=float(np.interp(count, _FEW_SOME_MANY, (0.85, 0.55, 0.35))),
        linewidths=0,
        rasterized=count > 500,
        zorder=2,
    )
    return ["Larger points stand for more rows."] if repeated else []


def _draw_density(
    ax: Axes, cloud: Cloud, place: Callable[[Array], Array], shades: LinearSegmentedColormap
) -> None:
    """Shades each cell by its rows, and draws as points those that stand apart."""
    cells = CELLS if cloud.counts.sum() > _FINE_GRID_FROM else CELLS // 2
    across, up = cloud.rulers(cells)
    cloud = cloud.on_grid(cells)
    where = up.cell(cloud.y), across.cell(cloud.x)
    counts = np.zeros((up.size, across.size))
    counts[where] = cloud.counts
    norm = LogNorm(1, max(counts.max(), 10))
    edges = place(np.array(across.edges))
    if across.size > 1 and up.size > 1:
        image = ax.imshow(
            np.ma.masked_equal(counts, 0),
            cmap=shades,
            norm=norm,
            extent=(edges[0], edges[1], *up.edges),
            origin="lower",
            aspect="auto",
            interpolation="nearest",
            zorder=1,
        )
        image.sticky_edges.x.clear()
        image.sticky_edges.y.clear()
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(counts > 0, 2), (5, 5))
    stray = windows.sum(axis=(2, 3))[where] <= _NEIGHBOURS
    points = ax.scatter(
        place(cloud.x[stray]),
        cloud.y[stray],
        s=7,
        c=cloud.counts[stray],
        cmap=shades,
        norm=norm,
        edgecolors=[shades(0.8) if shades is _BLUES else MUTED],
        linewidths=0.5,
        rasterized=True,
        zorder=2,
    )
    ax.autoscale()
    # An inset, so that the picture stays one Axes and takes no room from a caller's others.
    bar = ax.figure.colorbar(points, cax=ax.inset_axes((1.02, 0, 0.02, 0.5)))
    bar.ax.yaxis.set_major_formatter(EngFormatter(sep=""))
    bar.ax.yaxis.set_minor_formatter(NullFormatter())
    bar.ax.tick_params(which="both", length=0, labelsize="x-small")
    bar.ax.set_title("rows", fontsize="x-small", loc="left")
    bar.ax.spines[:].set_visible(False)


def draw_trend(ax: Axes, cloud: Cloud) -> list[str]:
    """The local mean of y: a line fitted under tricube weights (Cleveland 1979), in one round."""
    total = cloud.counts.sum()
    span = cloud.box.right - cloud.box.left
    if total < _LEAST_FOR_TREND or not span:
        return []
    x, index = np.unique(cloud.x, return_inverse=True)
    counts = np.bincount(index, cloud.counts)
    sums = np.bincount(index, cloud.sums)
    if len(x) <= _FEW_VALUES:
        places = x
        means = sums / counts
    else:
        # The line stops short of the ends, where it would only follow single rows.
        trim = np.clip(total / 100, 2, 50)
        first, last = x[np.searchsorted(np.cumsum(counts), (trim, total - trim + 1))]
        places = np.linspace(first, last, 60)
        # With more rows the neighbourhood holds more of them, but a smaller share.
        wanted = min(0.7 * total, 4 * total**0.6)
        means = np.array([_local_mean((x - at) / span, counts, sums, wanted) for at in places])
    ax.plot(places, means, color=COLOURS[1], linewidth=1.8, zorder=4)
    return ["The orange line is the local mean."]


def _local_mean(offsets: Array, counts: Array, sums: Array, wanted: float) -> float:
    """The height at offset 0 of a line through about the `wanted` nearest rows."""
    order = np.argsort(abs(offsets), kind="stable")
    radius = abs(offsets[order[np.searchsorted(np.cumsum(counts[order]), wanted)]])
    u = offsets / max(1.01 * radius, 0.08)
    kernel = np.maximum(1 - abs(u) ** 3, 0) ** 3
    weights = kernel * counts
    weighted = kernel * sums
    centre = weights @ u / weights.sum()
    # The small ridge keeps the slope finite where the neighbours share one x.
    slope = weighted @ (u - centre) / (weights @ (u - centre) ** 2 + 1e-4 * weights.sum())
    return float(weighted.sum() / weights.sum() - slope * centre)
