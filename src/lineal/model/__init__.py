"""The frozen record of a fit, prediction from it, and its file."""

from lineal.model.prediction import OK, Predictor
from lineal.model.record import Model

__all__ = ["OK", "Model", "Predictor"]
