"""The names under which a fit of several responses shares one fitter among them."""

from lineal.fitting.single import checked_fitter as open_joint
from lineal.fitting.single import fit_with as fit_panel

__all__ = ["fit_panel", "open_joint"]
