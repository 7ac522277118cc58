"""Numbers and users' names, made fit for a terminal."""

import math


def printable(text: str) -> str:
    """Spells out control characters, so that a label cannot move the cursor or start a line."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def number(value: float, digits: int = 6) -> str:
    """At most `digits` significant digits, with an exponent only where that is shorter."""
    if math.isnan(value):
        return "-"
    mantissa, _, exponent = f"{value + 0.0:.{digits}g}".partition("e")
    if exponent and 0 < int(exponent) < digits + 2:
        return f"{value:.0f}"
    return f"{mantissa}e{int(exponent)}" if exponent else mantissa


def p_value(value: float) -> str:
    if math.isnan(value):
        return "-"
    return "<1e-16" if value < 1e-16 else number(value, 1) if value < 1e-4 else f"{value:.4f}"
