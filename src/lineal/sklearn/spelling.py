"""How the estimators spell the options that messages name. See `lineal.support.messages`."""

from lineal.support.messages import Option

_PARAMETERS = {"weights": "sample_weight", "l1_ratio": "l1_ratio", "folds": "cv"}


def as_parameter(option: Option) -> str | None:
    """The estimators' `Front`: None for the many options that they do not have."""
    name = _PARAMETERS.get(option.name)
    return name and f"{name}={option.value or ''}"
