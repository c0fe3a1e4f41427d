"""Compares what another engine reads from a lake's parts with what pyarrow does."""

import warnings
from pathlib import Path

import fastparquet
import pandas as pd


def _plain(value):
    """fastparquet reads any file's empty list as null."""
    if pd.api.types.is_list_like(value):
        return list(map(_plain, value)) or None
    return None if pd.isna(value) else value


def _values(frame):
    return {name: list(map(_plain, frame[name].tolist())) for name in frame}


def read_by_fastparquet(path):
    with warnings.catch_warnings(action="ignore"), path.open("rb") as file:
        return _values(fastparquet.ParquetFile(file).to_pandas())


def misread_by_fastparquet(lake):
    """The tables, but for the one that it cannot read at all."""
    paths = (path for path in Path(lake.path).glob("*/*.parquet") if path.parent.name != "graph_attrs")
    return [path.parent.name for path in paths if read_by_fastparquet(path) != _values(pd.read_parquet(path))]
