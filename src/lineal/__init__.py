"""Fast, exact linear regression for data of any size."""

from lineal.errors import LinealError, LinealWarning

__all__ = ["LinealError", "LinealWarning"]
