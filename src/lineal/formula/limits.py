"""The sizes past which a formula is refused."""

MAX_LENGTH = 500_000
"""Characters in a formula or an expression."""
MAX_NESTING = 32
"""Parentheses, calls, signs and powers inside one another."""
MAX_COMPARISON_NESTING = 3
"""Comparisons inside one another: each copies its operands, so their cost is exponential."""
MAX_PRODUCT = 100
"""Steps of ``*``, ``/``, ``//`` and ``%`` that each wait for the last. Polars is slow on more."""
MAX_DEGREE = 20
"""The degree of `poly`, `bs` and an exact power, and the number of factors in a term."""
MAX_BREAKS = 1_000
"""Breaks of one `cut`."""
MAX_SPLINE_COLUMNS = 5_000
"""Columns of one `bs` or `ns`."""
MAX_TERMS = 50_000
"""Terms after expansion, and at each step of it."""
MAX_EXPANSION_STEPS = 1_000_000
"""Terms formed while expanding, repeats included."""
MAX_ABSORBED = 20
"""Factors after ``|``. Each pair of them has a table."""
MAX_SHIFT = 100_000
"""Steps of one ``lag``, ``lead`` or ``diff``."""
MAX_SHIFT_NESTING = 4
"""Those functions inside one another. ``diff`` reads its operand twice, so the cost doubles."""
MAX_LAGS = 1_000
"""Terms that one ``lag(x, [...])`` stands for."""
