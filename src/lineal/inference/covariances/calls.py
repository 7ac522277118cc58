"""Values of ``vcov=`` as advice writes them, ready to be pasted."""

from lineal.inference.covariances.base import GIVEN_LABELS
from lineal.support.messages import Message, option


def quoted(text: str) -> str:
    """A Python literal of the text, in double quotes unless it holds some."""
    literal = repr(text)
    return literal if '"' in text else f'"{literal[1:-1]}"'


def _labels(column: str) -> str:
    return "labels" if column == GIVEN_LABELS else quoted(column)


def cluster_call(*columns: str, repair: bool = False) -> Message:
    """Clusters on these columns. Each front is told of the last thing that is asked for.

    >>> print(cluster_call("state", "year", repair=True))
    vcov=lineal.Cluster("state", "year", repair=True)
    """
    arguments = list(map(_labels, columns))
    if repair:
        return option("repair", text=f"vcov=lineal.Cluster({', '.join(arguments)}, repair=True)")
    return option("cluster", columns[-1], text=f"vcov=lineal.Cluster({', '.join(arguments)})")


def newey_west_call(lags: int) -> Message:
    return option("newey_west", lags, text=f"vcov=lineal.NeweyWest({lags})")


def driscoll_kraay_call(time: str, lags: int) -> Message:
    text = f"vcov=lineal.DriscollKraay({_labels(time)}, {lags})"
    return option("driscoll_kraay", lags, text=text)
