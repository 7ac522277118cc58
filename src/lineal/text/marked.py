"""`Latex`: text that a LaTeX table is not to escape, and how it stays so within longer text."""

from collections.abc import Sequence
from typing import Any

from lineal.errors import OptionError
from lineal.pickles import Pickled
from lineal.support.messages import listing
from lineal.text.escaping import latex_text


class Latex(Pickled, str):
    r"""A label, heading, cell, note or caption that goes into LaTeX just as it is written.

    Every other format shows `text`, which by default is the `source` itself.

    >>> tau = Latex(r"$\tau$", text="tau")
    >>> print(tau, tau.source)
    tau $\tau$
    """

    source: str

    def __new__(cls, source: str, text: str | None = None) -> "Latex":
        if not isinstance(source, str) or not isinstance(text, str | None):
            raise OptionError(r'Latex takes text, as in Latex(r"$\tau$").')
        marked = super().__new__(cls, source if text is None else text)
        marked.source = source.source if isinstance(source, Latex) else str(source)
        return marked

    def __repr__(self) -> str:
        text = "" if str(self) == self.source else f", text={str(self)!r}"
        return f"Latex({self.source!r}{text})"

    def _plain(self) -> dict[str, Any]:
        return {"source": self.source, "text": str(self)}


def as_text(value: object) -> str:
    """Like ``str``, which would lose the mark."""
    return value if isinstance(value, Latex) else str(value)


def in_latex(text: str) -> str:
    """The source of marked text. Any other is escaped."""
    return text.source if isinstance(text, Latex) else latex_text(text)


def joined(parts: Sequence[str], separator: str = "") -> str:
    r"""The parts as one text, in which only the marked ones will be left unescaped.

    >>> joined([Latex(r"$\tau$"), "50%"], " & ").source
    '$\\tau$ \\& 50\\%'
    """
    text = separator.join(parts)
    if not any(isinstance(part, Latex) for part in parts):
        return text
    return Latex(latex_text(separator).join(map(in_latex, parts)), text)


def marked_listing(names: Sequence[str], most: int = 5) -> str:
    """`listing`, for names that may be marked."""
    text = listing(names, most)
    if not any(isinstance(name, Latex) for name in names):
        return text
    return Latex(listing(list(map(in_latex, names)), most), text)
