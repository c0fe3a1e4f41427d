"""Rows that come in groups, and rows that are found by a key.

A group's rows are together, and the groups are in order. `starts` says where each begins, and where the last one ends.
"""

from __future__ import annotations

import numpy as np
import pyarrow.compute as pc

from tfarrow.columns import arrays
from tfarrow.columns.arrays import Indices, Mask, Numbers


def offsets(group: Indices, count: int) -> Indices:
    """The `starts` of `count` groups, given each row's group."""
    starts = np.zeros(count + 1, np.int32)
    np.cumsum(np.bincount(group, minlength=count), out=starts[1:])
    return starts


def positions(group: Indices, starts: Indices) -> Indices:
    """Each row's place in its group."""
    places: Indices = np.arange(len(group), dtype=np.int32) - starts[group]
    return places


def reduce(operation: np.ufunc, values: Numbers, starts: Indices, empty: int) -> Numbers:
    """One value for each group, and `empty` for a group with no rows."""
    has_rows = starts[:-1] < starts[1:]
    reduced = np.full(len(starts) - 1, empty, values.dtype)
    reduced[has_rows] = operation.reduceat(values, starts[:-1][has_rows])
    return reduced


def sums(values: Numbers, starts: Indices) -> Numbers:
    return reduce(np.add, values, starts, empty=0)


def any_of(flags: Mask, starts: Indices) -> Mask:
    return reduce(np.logical_or, flags, starts, empty=False)


def expand(starts: Indices, group: Indices) -> tuple[Indices, Indices]:
    """Join some rows, each of which names a group, to that group's members: the row and the member of each pair."""
    counts = np.diff(starts)[group]
    row = np.repeat(np.arange(len(group)), counts)
    place_in_group = np.arange(len(row)) - (np.cumsum(counts) - counts)[row]
    return row, starts[group][row] + place_in_group


def split(rows: Indices, keys: Numbers) -> list[Indices]:
    """Cut the rows wherever their key changes."""
    return np.split(rows, np.flatnonzero(arrays.changes(keys))[1:]) if len(rows) else []


def rows_of(keys: Numbers, wanted: Numbers) -> Indices:
    """For each wanted key, the first row that has it, or -1."""
    # A trace looks up an id for every event and stat. Those mostly count up, and then subtracting is 3 times as fast.
    counts_up = len(keys) > 0 and (np.diff(keys) == 1).all()
    if counts_up and len(wanted) and keys[0] <= wanted.min() and wanted.max() <= keys[-1]:
        rows: Indices = (wanted - keys[0]).astype(np.int64, copy=False)
        return rows
    common = np.result_type(keys, wanted)
    key_column, wanted_column = (arrays.from_numpy(one.astype(common, copy=False)) for one in (keys, wanted))
    return arrays.to_numpy(pc.index_in(wanted_column, value_set=key_column), null=-1)


def only_rows_of(keys: Numbers, wanted: Numbers) -> tuple[Indices, Mask]:
    """For each wanted key, its row, or -1 unless exactly one has it; and whether any row has it."""
    distinct, first, counts = np.unique(keys, return_index=True, return_counts=True)
    place = rows_of(distinct, wanted)
    return np.append(np.where(counts == 1, first, -1), [-1])[place], place >= 0


def pair(high: Numbers, low: Numbers) -> Numbers:
    """One key from two 32-bit ones. Keys sort by `high` first."""
    return (high.astype(np.int64) << 32) | (low.astype(np.int64) & 0xFFFFFFFF)


def unpair(keys: Numbers) -> tuple[Numbers, Numbers]:
    """The two parts of keys that `pair` made of numbers that are not negative."""
    return keys >> 32, keys & 0xFFFFFFFF
