"""The reminder that a model of ``log(price)`` answers in logarithms."""

from lineal.cli.terminal import say
from lineal.design import Plan


def note_scale(plan: Plan, subject: str, remedy: str = "") -> None:
    """If the response is transformed, say that the `subject`, such as "Predictions", is too."""
    [response] = plan.responses
    expression = plan.variables[response.variable].expression
    if expression is None:  # a column of an array
        return
    is_plain_column = expression.column is not None and response.kind == "linear"
    if not is_plain_column:
        say(
            "note",
            f"{subject} are on the transformed scale of {response.name}, not in the units of "
            f"{' or '.join(expression.columns)}.{remedy}",
        )
