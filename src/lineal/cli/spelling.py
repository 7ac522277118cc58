"""Spells the options that the library's messages name as the command's flags."""

import re

from lineal.errors import FormulaError

_BOTH_WAYS = re.compile(
    r"""(?:\w+=(?:'[^']*')? in lineal\.read|where=|penalty=L2\(alpha\), solver="lsmr")"""
    r" \((--[^)]*)\)"
)
_SETTING = re.compile(r"^(?:GradientDescent|SGD)\((\w+=[^)]*)\)")
_KEYWORD = re.compile(
    r"(?<![^\s(])(weights|frequency|where|missing|interval|level|vcov|solver|precision|max_iter"
    r"""|learning_rate|tol)=(?:["'](\w+)["']|(-?[0-9]+|-?inf|nan)|(?=[\s.,)]))"""
)
_PHRASES = {
    "predict_frame gives": "lineal predict gives",
    "aise max_iter": "aise --max-iter",
    "aise epochs": "aise --max-iter",
    " (max_iter): it": " (--max-iter): it",
    "eave out learning_rate": "eave out --learning-rate",
    "without penalty=": "without --ridge or --lasso",
    "penalty=L2(...)": "--ridge",
    "standardize=True, or": "--standardize, or",
    "NeweyWest needs": "--newey-west needs",
    "another vcov": "another kind of standard error",
    "with lineal.fit and": "alone with",
}


def with_flags(problem: Warning | Exception | str) -> str:
    if isinstance(problem, FormulaError):  # It quotes the user's text, with a pointer beneath.
        return str(problem)
    text = _BOTH_WAYS.sub(r"\1", str(problem))
    text = _SETTING.sub(lambda found: found[1].replace("epochs", "max_iter"), text)
    text = _KEYWORD.sub(lambda m: f"--{m[1].replace('_', '-')} {m[2] or m[3] or ''}".strip(), text)
    for phrase, spelling in _PHRASES.items():
        text = text.replace(phrase, spelling)
    return text
