"""Makes any text stand for itself in Markdown and in LaTeX."""

import re
import unicodedata

from lineal.support.messages import printable

_HTML_ENTITIES = {"<": "&lt;", ">": "&gt;", "&": "&amp;"}
_MARKUP = re.compile(
    r"""
      [\\`*|~$^@\#{<>&]              # always markup, in one dialect or another
    | (?<![^\W_])_ | _(?![^\W_])     # an underscore, unless it is inside a word
    | (?<=\])[(\[] | (?<=\]):(?!\w)  # what would make brackets a link, or the definition of one
    | :(?=//) | (?<=www)\.           # what would make an address a link
    """,
    re.VERBOSE,
)
_BLOCK_MARKER = re.compile(r"^(?=[-+=])|^\d+(?=[.)](?: |$))")
"""Ends just before the character that would make a paragraph a list or a rule."""


def _greek_command(letter: str) -> str:
    name = unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")
    return f"$\\{name.capitalize() if letter.isupper() else name}$"


_LATEX_COMMANDS = {
    **{character: f"\\{character}" for character in "#$%&_{}"},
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
    **{letter: _greek_command(letter) for letter in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ"},
}
_IN_ANY_FONT = "ßæÆœŒøØłŁ£€¥°§–—‘’“”…"
_ACCENTS = "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327"
"""The combining marks that pdfTeX can set on a letter with no package."""
_END_OF_LATIN_EXTENDED_A = 0x180
_NEEDS_EMPTY_GROUP = re.compile(
    r"""
      ^(?=\s*[\[*(])(?!\(\d)  # the \\ and the rule before a row would take these as arguments
    | (?<=([-,']))(?=\1)      # two dashes, commas or quotes would join in a ligature
    """,
    re.VERBOSE,
)


def markdown_text(text: str) -> str:
    r"""The text with all that Markdown would act on escaped.

    >>> print(markdown_text("a_b | *c* <i> [d](e)"))
    a_b \| \*c\* &lt;i&gt; [d]\(e)
    """

    def escaped(found: re.Match[str]) -> str:
        return _HTML_ENTITIES.get(found[0], "\\" + found[0])

    return _MARKUP.sub(escaped, printable(text))


def markdown_paragraph(text: str) -> str:
    r"""The same for text that starts a line, where more is markup.

    >>> print(markdown_paragraph("1. See *this*"))
    1\. See \*this\*
    """
    return _BLOCK_MARKER.sub(lambda start: start[0] + "\\", markdown_text(text).lstrip())


def latex_text(text: str) -> str:
    r"""The text for any engine. pdfTeX shows the code of a character that needs a package.

    >>> print(latex_text("cost_$ & 50%"))
    cost\_\$ \& 50\%
    """
    composed = unicodedata.normalize("NFC", printable(text))
    return _NEEDS_EMPTY_GROUP.sub("{}", "".join(map(_latex_character, composed)))


def _latex_character(character: str) -> str:
    if character in _LATEX_COMMANDS:
        return _LATEX_COMMANDS[character]
    if character.isascii() or character in _IN_ANY_FONT or _is_accented_latin(character):
        return character
    # Only the engines that read Unicode have \Umathchar.
    return rf"\ifdefined\Umathchar{{{character}}}\else{{[U+{ord(character):04X}]}}\fi{{}}"


def _is_accented_latin(character: str) -> bool:
    base, *marks = list(unicodedata.normalize("NFD", character))
    if ord(character) >= _END_OF_LATIN_EXTENDED_A or not marks:
        return False
    return base.isascii() and marks[0] in _ACCENTS
