"""How each database spells the functions that differ. ``__a__`` and ``__b__`` are the operands.

=============  ===============================================================================
``number``     a value as a float
``constant``   a number with an exponent as a float
``exact``      a column of numbers in its own type, so that a long integer keeps its digits
``truth``      a Boolean column as a condition
``label``      a column of text
``as_text``    any column as text
``sortable``   text that compares by code point
``infinity``   the positive one
``not_nan``    a float, with NULL in place of NaN
``finite``     a float, with NULL in place of NaN and the infinities
``days``       a date, counted from 1970
``clock``      a date or a timestamp as seconds from 1970, by the clock that it shows
``instant``    a timestamp as seconds from 1970 in UTC. If it has no zone, it is in zone b
``clock_in``   whole seconds from 1970 in UTC, as seconds by the clock of zone b
``duration``   an interval or a time of day as seconds
``year``       of a whole number of days from 1970; likewise ``month``
``rint``       the nearest whole number, a half going to the even one
``whole``      the floor of a finite number below 10¹⁸
``map``        from the list of keys a to the list of values b
``entry``      the value of key b in map a, or NULL
=============  ===============================================================================

The others are the functions of mathematics, within their domains. ``log2`` and ``log10`` are listed
only where they are exact at the powers of their base.
"""


def _named(*functions: str) -> dict[str, str]:
    return {name: f"{name.upper()}(__a__)" for name in functions}


FOR_ANY = {
    "number": "CAST(__a__ AS DOUBLE)",
    "constant": "CAST(__a__ AS DOUBLE)",
    "exact": "__a__",
    "truth": "__a__ = TRUE",
    "label": "__a__",
    "as_text": "CAST(__a__ AS TEXT)",
    "days": "DATE_DIFF('DAY', CAST('1970-01-01' AS DATE), CAST(__a__ AS DATE))",
    "power": "POWER(__a__, __b__)",
    "floor": "CAST(FLOOR(__a__) AS DOUBLE)",
    "whole": "CAST(FLOOR(__a__) AS DOUBLE)",
    **_named("ln", "exp", "sqrt", "abs", "sin", "cos"),
}
"""In DuckDB's spelling, from which sqlglot translates."""

_CALENDAR = {
    part: f"EXTRACT({part.upper()} FROM DATE '1970-01-01' + CAST(__a__ AS INT))"
    for part in ("year", "month")
}

# A column of SQLite may hold anything, and CAST('n/a' AS REAL) is 0.
_IS_NUMBER = "CAST(__a__ AS NUMERIC) = __a__"
# Its functions round a time to milliseconds, so the fraction of a second is read apart.
_ISO_SECONDS = (
    "CASE WHEN __a__ GLOB '[0-9][0-9][0-9][0-9]-*' THEN "
    "STRFTIME('%s', SUBSTR(__a__, 1, 19) || LTRIM(SUBSTR(__a__, 20), '.0123456789')) + "
    "CASE SUBSTR(__a__, 20, 1) WHEN '.' THEN CAST(SUBSTR(__a__, 20) AS REAL) ELSE 0 END END"
)
_SQLITE = {
    "constant": "__a__",
    "exact": f"CASE WHEN {_IS_NUMBER} THEN CAST(__a__ AS NUMERIC) END",
    "truth": "CASE LOWER(__a__) WHEN '1' THEN 1 WHEN '1.0' THEN 1 WHEN 'true' THEN 1 "
    "WHEN '0' THEN 0 WHEN '0.0' THEN 0 WHEN 'false' THEN 0 END",
    "label": "CAST(__a__ AS TEXT) COLLATE BINARY",
    "sortable": "__a__",
    "infinity": "9e999",
    "finite": "NULLIF(NULLIF(__a__, 9e999), -9e999)",
    "clock": _ISO_SECONDS,
    "instant": f"CASE WHEN __b__ = 'UTC' OR __a__ GLOB '*:*[Z+-]*' THEN {_ISO_SECONDS} END",
    "year": "STRFTIME('%Y', __a__ + 2440587.5)",
    "month": "STRFTIME('%m', __a__ + 2440587.5)",
    **_named("floor", "asinh"),
}

_DUCKDB = {
    "constant": "__a__",
    "label": "CAST(__a__ AS TEXT)",
    "sortable": 'CAST(__a__ AS TEXT) COLLATE "binary"',
    "infinity": "CAST('Infinity' AS DOUBLE)",
    "not_nan": "NULLIF(__a__, CAST('NaN' AS DOUBLE))",
    # Its NULLIF copies the operand, so three of them would make eight of a whole model.
    "finite": "LIST_FILTER([__a__], LAMBDA value: ISFINITE(value))[1]",
    "clock": "EPOCH_US(CAST(__a__ AS TIMESTAMP)) / 1e6",
    "instant": "CASE WHEN TYPEOF(__a__) = 'TIMESTAMP WITH TIME ZONE' THEN EPOCH_US(__a__) / 1e6 "
    "ELSE EPOCH_US(CAST(__a__ AS TIMESTAMP) AT TIME ZONE __b__) / 1e6 END",
    "clock_in": "EPOCH(TO_TIMESTAMP(__a__) AT TIME ZONE __b__)",
    "duration": "EPOCH(__a__)",
    "map": "MAP([__a__], [__b__])",
    "entry": "MAP_EXTRACT(__a__, __b__)[1]",
    **_CALENDAR,
    **_named("floor", "asinh", "log2", "log10"),
}

_POSTGRES = {
    "sortable": 'CAST(__a__ AS TEXT) COLLATE "C"',
    "infinity": "CAST('Infinity' AS DOUBLE PRECISION)",
    "not_nan": "NULLIF(__a__, 'NaN')",
    "finite": "NULLIF(NULLIF(NULLIF(__a__, 'NaN'), 'Infinity'), '-Infinity')",
    "clock": "EXTRACT(EPOCH FROM CAST(__a__ AS TIMESTAMP))",
    "instant": "CASE WHEN PG_TYPEOF(__a__) = CAST('timestamptz' AS REGTYPE) "
    "THEN EXTRACT(EPOCH FROM __a__) "
    "ELSE EXTRACT(EPOCH FROM CAST(__a__ AS TIMESTAMP) AT TIME ZONE __b__) END",
    "clock_in": "EXTRACT(EPOCH FROM TO_TIMESTAMP(__a__) AT TIME ZONE __b__)",
    "duration": "EXTRACT(EPOCH FROM __a__)",
    "log10": "LOG(__a__)",
    "rint": "ROUND(__a__)",
    **_CALENDAR,
    **_named("floor", "asinh"),
}

# A cast between its two kinds of timestamp goes by the session's zone, and this difference by none.
_SINCE_1970 = "CAST({} - TIMESTAMP_NTZ '1970-01-01 00:00:00' AS DECIMAL(19, 6))"
_SPARK = {
    "constant": "__a__",
    "truth": "CAST(__a__ AS BOOLEAN)",
    "label": "CAST(__a__ AS STRING)",
    "sortable": "__a__",
    "infinity": "CAST('Infinity' AS DOUBLE)",
    "not_nan": "NANVL(__a__, NULL)",
    "finite": "GET(FILTER(ARRAY(__a__), value -> ABS(value) < CAST('Infinity' AS DOUBLE)), 0)",
    # Its FLOOR gives a BIGINT, which a float may exceed.
    "floor": "CASE WHEN ABS(__a__) < 1e18 THEN CAST(FLOOR(__a__) AS DOUBLE) ELSE __a__ END",
    "clock": _SINCE_1970.format("CAST(__a__ AS TIMESTAMP_NTZ)"),
    "instant": "CASE WHEN TYPEOF(__a__) = 'timestamp' "
    "THEN UNIX_MICROS(CAST(__a__ AS TIMESTAMP_LTZ)) / 1e6 ELSE "
    + _SINCE_1970.format("CONVERT_TIMEZONE(__b__, 'UTC', CAST(__a__ AS TIMESTAMP_NTZ))")
    + " END",
    "clock_in": "UNIX_SECONDS(FROM_UTC_TIMESTAMP(TIMESTAMP_SECONDS(__a__), __b__))",
    "duration": "CAST(CAST(__a__ AS INTERVAL DAY TO SECOND) AS DECIMAL(19, 6))",
    "map": "MAP_FROM_ARRAYS(ARRAY(__a__), ARRAY(__b__))",
    "entry": "TRY_ELEMENT_AT(__a__, __b__)",
    **_CALENDAR,
    **_named("rint", "log10"),
}

OWN = {
    "sqlite": _SQLITE,
    "duckdb": _DUCKDB,
    "postgres": _POSTGRES,
    "spark": _SPARK,
    "databricks": _SPARK,
}
"""What some dialects say in their own way, and what only those can say."""
