"""Makes any text stand for itself in Markdown and in LaTeX."""

import re
import unicodedata

from lineal.messages import printable

_ENTITIES = {"<": "&lt;", ">": "&gt;", "&": "&amp;"}
# An underscore inside a word is text, and so are brackets that no link or attribute follows.
_MARKUP = re.compile(
    r"[\\`*|~$^@#{<>&]|(?<![^\W_])_|_(?![^\W_])|(?<=\])[(\[:](?!\w)|(?<=\])[(\[]|:(?=//)|(?<=www)\."
)

_COMMANDS = {
    **{c: f"\\{c}" for c in "#$%&_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\textasciigrave{}",
    "²": r"$^2$",
    "³": r"$^3$",
    "×": r"$\times$",
    "·": r"$\cdot$",
    "±": r"$\pm$",
    "−": "$-$",
    "≤": r"$\le$",
    "≥": r"$\ge$",
    "µ": r"$\mu$",
    **{
        c: f"$\\{name.capitalize() if c.isupper() else name}$"
        for c in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ"
        if (name := unicodedata.name(c).split()[-1].lower().replace("lamda", "lambda"))
    },
}
_IN_ANY_FONT = "ßæÆœŒøØłŁ£€¥°§–—‘’“”…"
_ACCENTS = "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327"


def markdown_text(text: str) -> str:
    r"""
    >>> print(markdown_text("a_b | *c* <i> [d](e)"))
    a_b \| \*c\* &lt;i&gt; [d]\(e)
    """
    return _MARKUP.sub(lambda found: _ENTITIES.get(found[0]) or f"\\{found[0]}", printable(text))


def latex_text(text: str) -> str:
    r"""For any engine. pdfTeX shows the code of a character that it would need a package for.

    >>> print(latex_text("cost_$ & 50%"))
    cost\_\$ \& 50\%
    """
    escaped = "".join(map(_latex_character, unicodedata.normalize("NFC", printable(text))))
    # Dashes, commas and quotes would join in ligatures, and the \\ before a row takes [ or *.
    return re.sub(r"^(?=\s*[\[*(])(?!\(\d)|(?<=([-,']))(?=\1)", "{}", escaped)


def _latex_character(c: str) -> str:
    if c in _COMMANDS or c.isascii() or c in _IN_ANY_FONT:
        return _COMMANDS.get(c, c)
    base, *marks = list(unicodedata.normalize("NFD", c))
    if ord(c) < 0x180 and base.isascii() and marks and marks[0] in _ACCENTS:
        return c
    return rf"\ifdefined\Umathchar{{{c}}}\else{{[U+{ord(c):04X}]}}\fi{{}}"
