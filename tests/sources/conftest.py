import polars as pl
import pytest

from lineal.sources import Wanted, open_source
from lineal.sources.files import lines


@pytest.fixture
def load():
    """Reads every row of the named columns, or of all with ``.``, as a dict of lists."""

    def load(data, *columns, **known):
        names = tuple(name for name in columns if name != ".")
        wanted = Wanted(names, "." in columns, **{k: frozenset(v) for k, v in known.items()})
        with open_source(data, wanted) as source:
            found = {name: [] for name in source.schema}
            for batch in source.batches():
                assert batch.frame.columns == list(source.schema)
                for column in batch.frame:
                    values = column.fill_nan(None) if column.dtype.is_float() else column
                    found[column.name] += values.to_list()
        return found

    return load


@pytest.fixture
def save(tmp_path):
    """Writes text or bytes to a file, and returns its path."""

    def save(content, name="data.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def small_blocks(monkeypatch):
    """Makes a file of a few hundred bytes span many blocks."""
    monkeypatch.setattr(lines, "FIRST_BLOCK", 64)
    monkeypatch.setattr(lines, "BLOCK", 128)


@pytest.fixture
def frame():
    return pl.DataFrame(
        {"y": [1.5, 2.25, None, 4.0], "x": [1, 2, 3, 4], "g": ["a", "b", "a", None]}
    )
