"""Fills the HTML templates. Whatever is put into one stays text."""

from functools import cache
from typing import Any

import jinja2
from markupsafe import Markup

from lineal.support.messages import printable


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


@cache
def _environment() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.PackageLoader("lineal.text"),
        autoescape=True,
        finalize=_visible,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def _visible(value: Any) -> Any:
    """Escaping leaves control characters, with which a label could reorder its neighbours."""
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value
