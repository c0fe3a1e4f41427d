"""The rows of a statement as NumPy arrays, split by a key."""

from __future__ import annotations

from collections import defaultdict
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from tfarrow.columns import arrays, groups
from tfarrow.columns.arrays import Numbers
from tfarrow.columns.intervals import Intervals
from tfarrow.sql.database import Database

Arrays: TypeAlias = dict[str, Numbers]


def fetch_by_key(database: Database, statement: str, **parameters: Any) -> defaultdict[int, Arrays]:
    """The statement has a column `key`, and only numbers and booleans with no nulls. Any other key gives no rows."""
    table = database.execute(statement, parameters).to_arrow()
    columns = {name: arrays.to_numpy(in_one_piece(table[name])) for name in table.column_names}
    del table
    keys = columns.pop("key")
    no_rows = {name: column[:0].copy() for name, column in columns.items()}
    by_key: defaultdict[int, Arrays] = defaultdict(lambda: no_rows)
    order = np.argsort(keys, kind="stable")
    for rows in groups.split(order, keys[order]) if len(keys) else ():
        by_key[int(keys[rows[0]])] = {name: column[rows] for name, column in columns.items()}
    return by_key


def in_one_piece(column: pa.ChunkedArray) -> pa.Array:
    """Without any chunk, `combine_chunks` would import pandas."""
    return column.combine_chunks() if column.num_chunks else pa.nulls(0, column.type)


def union(rows: Arrays, wanted: arrays.Mask | arrays.Indices | slice = slice(None)) -> Intervals:
    """Of some rows that have a `start_ns` and an `end_ns`."""
    return Intervals.union_of(rows["start_ns"][wanted], rows["end_ns"][wanted])
