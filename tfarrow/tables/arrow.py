"""Declared tables as Arrow schemas and batches."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from tfarrow.columns import arrays, strings
from tfarrow.tables import declaration as declared
from tfarrow.tables.declaration import Column, Table

Columns: TypeAlias = Mapping[str, Any]  # each an Arrow array, a NumPy array, or a short Python list

_TYPES = {
    declared.TEXT: pa.string(),
    declared.BYTES: pa.binary(),
    declared.BOOL: pa.bool_(),
    declared.TIME: pa.timestamp("us"),
    declared.INT32: pa.int32(),
    declared.INT64: pa.int64(),
    declared.UINT64: pa.uint64(),
    declared.FLOAT: pa.float32(),
    declared.DOUBLE: pa.float64(),
}
_DICTIONARY = pa.dictionary(pa.int32(), pa.string())


def _type(name: str) -> pa.DataType:
    return pa.list_(_type(name[:-2])) if name.endswith("[]") else _TYPES[name]


@cache
def schema(table: Table) -> pa.Schema:
    """The schema that users see."""
    return keeping_integers(pa.schema([pa.field(one.name, _type(one.type), one.nullable) for one in table.columns]))


def keeping_integers(plain: pa.Schema) -> pa.Schema:
    """Adds the metadata that makes pandas load integers as its nullable kind, where a null would make them floats."""
    columns = [
        {
            "name": name,
            "field_name": name,
            "pandas_type": str(type_) if pa.types.is_integer(type_) else "datetime",
            "numpy_type": pandas_name(type_) if pa.types.is_integer(type_) else "datetime64[us]",
            "metadata": None,
        }
        for name, type_ in zip(plain.names, plain.types, strict=True)
        if pa.types.is_integer(type_)
        or type_ == _TYPES[declared.TIME]  # fastparquet fails on a time that is not listed
    ]
    return plain.with_metadata({"pandas": json.dumps({"index_columns": [], "column_indexes": [], "columns": columns})})


def pandas_name(integer: pa.DataType) -> str:
    return str(integer).replace("uint", "UInt").replace("int", "Int")


@cache
def working_schema(table: Table) -> pa.Schema:
    """The schema between a reader and a Parquet file, where strings stay dictionary-encoded."""
    return pa.schema([field.with_type(_DICTIONARY) if field.type == pa.string() else field for field in schema(table)])


def batch(table: Table, columns: Columns) -> pa.RecordBatch:
    """A batch in the working schema. A nullable column that is not given is null."""
    if unknown := columns.keys() - set(schema(table).names):
        raise KeyError(f"{table.name} has no column {sorted(unknown)}")
    rows = len(next(iter(columns.values())))
    filled = [_column(column, columns.get(column.name), rows) for column in table.columns]
    return pa.RecordBatch.from_arrays(filled, schema=working_schema(table))


def batch_of_rows(table: Table, rows: Sequence[Mapping[str, Any]]) -> pa.RecordBatch:
    return batch(table, {column.name: [row.get(column.name) for row in rows] for column in table.columns})


def for_users(table: Table, batches: Sequence[pa.RecordBatch]) -> pa.Table:
    plain = [pa.RecordBatch.from_arrays(list(map(strings.plain, one.columns)), schema=schema(table)) for one in batches]
    return pa.Table.from_batches(plain, schema(table))


def _column(column: Column, values: Any, rows: int) -> pa.Array:
    type_ = _type(column.type)
    if values is None:
        values = arrays.nulls(rows, _DICTIONARY if type_ == pa.string() else type_)
    elif isinstance(values, np.ndarray):
        values = arrays.from_numpy(values)
    elif isinstance(values, list):
        values = arrays.from_python(values, type_)
    if values.null_count and not column.nullable:
        raise ValueError(f"{column.name} may not be null")
    if type_ == pa.string():
        return strings.encoded(values)
    return values if values.type == type_ else values.cast(type_)
