"""Keeps the password of a database's URI out of messages."""

import re
from urllib.parse import quote, unquote, unquote_plus

_MASK = "***"
_AFTER_USER = re.compile(r"://[^:/]*:(.*)@", re.DOTALL)
_AS_SETTING = re.compile(
    r"""(?= (?:password|passwd|pwd|secret|token) \s*=\s*
        ( '[^']*' | \{[^}]*\} | .+? (?= [&;]\w+= | \Z ) )
    )""",
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)
"""A parameter of a URI, or a setting of libpq or ODBC. Its value is in quotes or braces, or else
runs up to the next setting."""
_PUNCTUATION = re.compile(r"""[@:/?#&;=%,'"{}\[\]\\\s]""")
"""Where a driver may cut a password that was not escaped, and so quote a piece of it."""
_SHORTEST_WITHIN_WORDS = 5
"""A shorter piece is hidden only where it stands alone, or a 1 would blot out every number."""


def without_password(message: str, uri: str) -> str:
    """The message, with every spelling of the URI's password hidden, and every piece of one.

    >>> without_password('no "p@ss" in pg://me:p%40ss@host', "pg://me:p%40ss@host")
    'no "***" in pg://me:***@host'
    """
    secrets = sorted(_secrets(uri), key=len, reverse=True)
    if not secrets:
        return message
    return re.sub("|".join(map(_pattern, secrets)), _MASK, message)


def _secrets(uri: str) -> set[str]:
    # Decoded, the URI shows the settings that one of its parameters holds, as odbc_connect does.
    written = {*_AFTER_USER.findall(uri), *_AS_SETTING.findall(uri)}
    written.update(_AS_SETTING.findall(unquote(uri)))
    plain = {decode(each) for each in written for decode in (str, unquote, unquote_plus)}
    encoded = {quote(each, safe="", errors="replace") for each in plain}
    escaped = {repr(each)[1:-1] for each in plain}
    pieces = {piece for each in plain for piece in _PUNCTUATION.split(each)}
    return (plain | encoded | escaped | pieces) - {""}


def _pattern(secret: str) -> str:
    if len(secret) >= _SHORTEST_WITHIN_WORDS:
        return re.escape(secret)
    return rf"(?<![A-Za-z0-9]){re.escape(secret)}(?![A-Za-z0-9])"
