"""The Arrow types in which Spark sends its columns, known without running a job."""

from typing import Any

import pyarrow as pa

_ARROW_TYPES = {
    "void": pa.null(),
    "boolean": pa.bool_(),
    "byte": pa.int8(),
    "short": pa.int16(),
    "integer": pa.int32(),
    "long": pa.int64(),
    "float": pa.float32(),
    "double": pa.float64(),
    "string": pa.string(),
    "char": pa.string(),
    "varchar": pa.string(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us", "UTC"),
    "timestamp_ntz": pa.timestamp("us"),
    "time": pa.time64("ns"),
    "daytimeinterval": pa.duration("us"),
}


def arrow_type(dtype: Any) -> Any:
    """The Arrow type for one of Spark's; None if no model can use it."""
    if dtype.typeName() == "decimal":
        return pa.decimal128(dtype.precision, dtype.scale)
    return _ARROW_TYPES.get(dtype.typeName())


def session_zone(session: Any) -> str:
    """The session's time zone as a name or an offset. Java has other spellings, such as GMT+8."""
    times = session._jvm.org.apache.spark.sql.catalyst.util.DateTimeUtils
    zone = times.getZoneId(session.conf.get("spark.sql.session.timeZone")).normalized().getId()
    return "UTC" if zone == "Z" else zone
