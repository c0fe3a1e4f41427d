"""How pyarrow's Parquet writer encodes each column.

Every engine reads plain and dictionary encodings in pages of version 1. fastparquet silently misreads the delta
encodings, and the booleans of version 2.
"""

from __future__ import annotations

from functools import cache
from typing import Any

import pyarrow as pa

from tfarrow.tables import Table, arrow

EDITION = 1  # `compact` rewrites the parts of an earlier one

# Queries skip row groups by these columns. Statistics of the others would only take time.
_FILTERED_ON = ("run", "source_id", "profile_id", "step", "graph_id", "program_key")
# These are faster to write with a dictionary, and smaller.
_RECURRING_NUMBERS = (
    "step",
    # A model has few distinct shapes, and so few sizes.
    *("shape.list.element", "size", "size_bytes", "output_bytes", "requested_bytes", "allocated_bytes", "alloc_bytes"),
    *("total_bytes", "peak_bytes", "live_bytes", "persistent_memory_size", "flops", "bytes_accessed"),
    # An allocator hands out the same addresses at every step, and an op passes on the same input.
    *("ptr", "alias_input_port"),
    # Most events are short, and a clock has only so many ticks in that time.
    *("compute_cost", "op_end_rel_micros", "all_end_rel_micros", "duration_ps", "self_ps", "op_self_ps"),
)

# At the default of 1 MiB, the names of a large graph overflow the dictionary and are then stored for every row.
_DICTIONARY_PAGE_BYTES = 2**26
_VALUES_AT_A_TIME = 2**17


@cache
def writer_options(table: Table) -> dict[str, Any]:
    """The keyword arguments for `pyarrow.parquet.ParquetWriter`."""
    leaves = dict(_leaf(field.name, field.type) for field in arrow.schema(table))
    return {
        "compression": {name: _codec(name) for name in leaves},
        "use_dictionary": [name for name, type_ in leaves.items() if _suits_a_dictionary(name, type_)],
        # fastparquet takes a list of lists for null. With pages of version 2, it refuses such a table instead.
        "data_page_version": "2.0" if any(column.type.endswith("[][]") for column in table.columns) else "1.0",
        "write_statistics": [name for name in _FILTERED_ON if name in leaves],
        "dictionary_pagesize_limit": _DICTIONARY_PAGE_BYTES,
        "write_batch_size": _VALUES_AT_A_TIME,
        "store_schema": False,  # or Arrow's readers would get the dictionaries that we write from, and not strings
    }


def _leaf(name: str, type_: pa.DataType) -> tuple[str, pa.DataType]:
    """The path and type under which Parquet stores a column's values."""
    if pa.types.is_list(type_):
        return _leaf(f"{name}.list.element", type_.value_type)
    return name, type_


def _suits_a_dictionary(name: str, type_: pa.DataType) -> bool:
    return type_ == pa.string() or name in _RECURRING_NUMBERS


def _codec(name: str) -> str:
    return "snappy" if name == "metadata_id" else "zstd"  # it has one for each event, where zstd's time shows
