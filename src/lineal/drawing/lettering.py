"""Keeps labels legible when Matplotlib's font lacks some of their characters."""

from functools import cache

from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.text import Text


def mend_labels(ax: Axes) -> None:
    """Borrow each missing character from an installed font; if none has it, spell out its code."""
    ticks = {axis: [t.get_text() for t in axis.get_ticklabels()] for axis in (ax.xaxis, ax.yaxis)}
    for text in ax.findobj(Text):
        if not text.get_text().isascii():
            _mend(text)
    # Tick labels are written afresh at each drawing, from the list that they were given.
    for axis, labels in ticks.items():
        if (spelled := [_spelled(label, axis.label) for label in labels]) != labels:
            axis.set_ticks(axis.get_ticklocs(), spelled)


def _mend(text: Text) -> None:
    """Gives the text the fonts that have its characters, and spells out any that none has."""
    own = _own_characters(text)
    lenders = {_lender(c) for c in text.get_text() if ord(c) not in own and c != "\n"}
    text.set_text(_spelled(text.get_text(), text))
    text.set_fontfamily([*text.get_fontfamily(), *sorted(filter(None, lenders))])


def _spelled(string: str, like: Text) -> str:
    """The string with an escape for each character that no font has, for text set `like` this."""
    own = _own_characters(like)
    return "".join(
        c if c.isascii() or ord(c) in own or _lender(c) else ascii(c)[1:-1] for c in string
    )


def _own_characters(text: Text) -> frozenset[int]:
    return _characters(font_manager.findfont(text.get_fontproperties()))


@cache
def _characters(path: str) -> frozenset[int]:
    return frozenset(font_manager.get_font(path).get_charmap())


@cache
def _lender(character: str) -> str | None:
    """The name of an installed font that has the character, if any has."""
    for font in sorted(font_manager.fontManager.ttflist, key=lambda font: font.name):
        # A "last resort" font claims every character, and draws a box for each.
        is_plain = font.style == "normal" and font.weight == 400
        if is_plain and "lastresort" not in font.name.lower().replace(" ", ""):
            try:
                if font_manager.get_font(font.fname).get_char_index(ord(character)):
                    return font.name
            except (OSError, RuntimeError):  # removed or damaged since Matplotlib listed it
                continue
    return None
