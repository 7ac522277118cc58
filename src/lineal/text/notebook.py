"""Lays a summary out as HTML, for a notebook."""

from lineal.model import Model
from lineal.text.cohort_digest import shown_digest
from lineal.text.pages import render


def summary_html(model: Model) -> str:
    return render("notebook.html", summary=shown_digest(model))
