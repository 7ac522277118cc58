"""Reads and writes the model file: JSON with a version and a checksum. See docs/model-file.md."""

import base64
import hashlib
import json
import math
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from lineal import __version__
from lineal.errors import ModelFileError, OutputError
from lineal.pickles import VERSION
from lineal.support.output import PathLike, replacing

T = TypeVar("T")

FORMAT = "lineal-model"
MAX_BYTES = 2 * 10**9
"""More than a model of 5,000 columns with robust errors takes."""
_READABLE = ("coef", "se")
"""These stay lists of numbers however long they are, for a person or another program to read."""
_MOST_LISTED = 200
"""A longer array is packed: as text it would take twice the room, and fifty times as long."""


def write(document: dict[str, Any], path: PathLike) -> None:
    """Writes the document with one key to a line. A failure leaves any old file whole."""
    head = {"format": FORMAT, "format_version": VERSION, "written_by": __version__}
    body = {key: _json(value, key in _READABLE) for key, value in document.items()}
    entries = (head | {"checksum": checksum(body)} | body).items()
    lines = (f"{json.dumps(key)}: {json.dumps(value, allow_nan=False)}" for key, value in entries)
    text = "{\n" + ",\n".join(lines) + "\n}\n"
    if len(text) > MAX_BYTES:
        raise OutputError(
            f"{path} would take {len(text):,} bytes, and a model file holds at most "
            f"{MAX_BYTES:,}. Save fewer fits in each file."
        )
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="ascii")


def read(path: PathLike, decode: Callable[[dict[str, Any]], T]) -> T:
    """What `decode` makes of the file's document. It may fail in any way on one that is damaged."""
    document = _parsed(path)
    version = document.pop("format_version", None)
    if type(version) is int and version > VERSION:
        raise ModelFileError(
            f"{path} has format version {version}, which is newer than the {VERSION} that "
            f"lineal {__version__} reads. Upgrade lineal."
        )
    if type(version) is not int or version < 1:
        raise _damaged(path, "it has no valid format_version")
    expected = document.pop("checksum", None)
    body = {key: value for key, value in document.items() if key not in ("format", "written_by")}
    if checksum(body) != expected:
        raise _damaged(path, "its contents do not match their checksum")
    try:
        return decode(_unpacked(body))
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise _damaged(path, cause) from error


def checksum(body: dict[str, Any]) -> str:
    """Of the values, so that indenting the file or reordering its keys does not change it."""
    return hashlib.sha256(json.dumps(body, sort_keys=True).encode()).hexdigest()


def _json(value: Any, listed: bool = False) -> Any:
    """The value as JSON can hold it. A long array is packed, unless it is to be `listed`.

    JSON has no NaN or infinity, so those are the strings ``nan``, ``inf`` and ``-inf``.
    """
    if isinstance(value, np.ndarray) and value.size > _MOST_LISTED and not listed:
        packed = base64.b64encode(value.astype("<f8", copy=False).tobytes())
        return {"shape": value.shape, "float64": packed.decode()}
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist() if np.isfinite(value).all() else _json(value.tolist())
    if isinstance(value, dict):
        return {key: _json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_json, value))
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def _unpacked(value: Any) -> Any:
    """The value with each packed array made an array again."""
    if not isinstance(value, dict):
        nested = isinstance(value, list) and any(isinstance(item, dict | list) for item in value)
        return list(map(_unpacked, value)) if nested else value
    if isinstance(value.get("float64"), str):
        numbers = np.frombuffer(base64.b64decode(value["float64"]), "<f8")
        return numbers.reshape(value["shape"]).copy()
    return {key: _unpacked(item) for key, item in value.items()}


def _parsed(path: PathLike) -> dict[str, Any]:
    """The file's JSON, if it says that it is a model file."""
    foreign = ModelFileError(
        f"{path} is not a lineal model file. Give a file written by Fit.save or lineal fit --save."
    )
    try:
        file = Path(os.path.expanduser(path))
        if file.stat().st_size > MAX_BYTES:
            raise ModelFileError(f"{foreign} It is larger than any, at over {MAX_BYTES:,} bytes.")
        with file.open("rb") as stream:
            start = stream.read(4096)
            if b"{" not in start[:64]:  # such as a data file, which need not be read to its end
                raise foreign
            content = start + stream.read(MAX_BYTES if not file.is_file() else -1)
    except OSError as error:
        raise ModelFileError(f"Cannot read the model file {path}: {error.strerror}.") from error
    try:
        document = json.loads(content)
    except (ValueError, RecursionError) as error:
        if FORMAT.encode() in start:
            raise _damaged(path, f"it is cut short or is not valid JSON ({error})") from error
        raise foreign from error
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise foreign
    return document


def _damaged(path: PathLike, cause: str) -> ModelFileError:
    return ModelFileError(
        f"The model file {path} is damaged: {cause}. Restore a copy, or fit and save it again."
    )
