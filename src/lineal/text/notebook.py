"""Lays a summary out as HTML, for a notebook."""

from lineal.model import Model
from lineal.text.digest import digest
from lineal.text.pages import render


def summary_html(model: Model) -> str:
    return render("notebook.html", summary=digest(model))
