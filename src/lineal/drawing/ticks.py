"""Ticks that leave room for their labels."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import AutoLocator, ScalarFormatter

_DIGIT_WIDTH = 0.64
"""As a share of the font's size."""
_POINTS_PER_INCH = 72


class _RoomyLocator(AutoLocator):
    """Matplotlib allows each label three letters' height, which six digits and a sign overrun."""

    def __call__(self) -> Any:
        axis: Any = self.axis
        inches = axis.axes.bbox.width / axis.axes.figure.dpi
        font_size = axis.get_major_ticks(1)[0].label1.get_fontsize()
        letter = _DIGIT_WIDTH * font_size / _POINTS_PER_INCH
        formatter = ScalarFormatter()
        formatter.set_axis(axis)
        low, high = axis.get_view_interval()
        for bins in range(8, 0, -1):
            self.set_params(nbins=bins)
            ticks = self.tick_values(low, high)
            longest = max(map(len, formatter.format_ticks(list(ticks))))
            spacing = (ticks[1] - ticks[0]) / abs(high - low) * inches
            if spacing >= (longest + 2) * letter:
                break
        return ticks


def space_ticks(ax: Axes) -> None:
    """Thin out a plain numeric horizontal axis until its labels are apart, at any size."""
    if type(ax.xaxis.get_major_locator()) is AutoLocator:
        ax.xaxis.set_major_locator(_RoomyLocator())
