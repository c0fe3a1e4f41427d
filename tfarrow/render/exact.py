"""CSV and JSON, for programs. No number is rounded."""

from __future__ import annotations

import base64
import json
import math
import re
from collections.abc import Iterator
from datetime import date, time
from decimal import Decimal
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from tfarrow.columns import arrays

_ROWS_AT_A_TIME = 2**14
_HASHED = re.compile(
    r"(^|_)((source|profile|graph|program|step|peer|capture|lane)_id|fingerprint|hash|incarnation)(_\d+)?$"
)
_ID = re.compile(r"(^|_|\()(id|fingerprint|hash|ptr|addr|uint64_value|ref_value)(_\d+)?\)?$")
_LARGEST_EXACT_DOUBLE = 2**53
# In East Asian locales, the full-width signs start a formula too.
_FORMULA = re.compile(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r]")
_PLAIN_NUMBER = re.compile(r"[-+]?\d+(\.\d+)?([eE][-+]?\d+)?")


def is_long_id(name: str, column: pa.ChunkedArray) -> bool:
    """Whether it has ids or hashes of 64 bits. The lake's own are known by name, so that their type never varies."""
    if not pa.types.is_integer(column.type):
        return False
    if _HASHED.search(name):
        return True
    bounds = pc.min_max(column).as_py().values() if _ID.search(name) else ()
    return any(abs(bound or 0) > _LARGEST_EXACT_DOUBLE for bound in bounds)


def python_values(column: pa.Array | pa.ChunkedArray) -> list[Any]:
    if pa.types.is_timestamp(column.type) and (column.type.unit == "ns" or column.type.tz):
        column = column.cast(pa.string())  # datetime has no nanoseconds, and zones need a database
    return list(column.to_pylist())


def _json(value: Any) -> str:
    if isinstance(value, float) and not math.isfinite(value):  # JSON has no such numbers; these are protobuf's names
        return f'"{json.dumps(value)}"'
    if isinstance(value, Decimal):
        return format(value, "f")
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_json, value)) + "]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)}: {_json(item)}" for key, item in value.items()) + "}"
    return json.dumps(value, default=_as_text)


def _as_text(value: Any) -> str:
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return value.isoformat() if isinstance(value, date | time) else str(value)


def json_chunks(table: pa.Table) -> Iterator[bytes]:
    """One array of row objects, a row to a line. Long ids are strings, since jq and JavaScript would round them."""
    are_ids = list(map(is_long_id, table.column_names, table.columns))
    keys, separator = [json.dumps(name) + ": " for name in table.column_names], "[\n"
    for batch in table.to_batches(_ROWS_AT_A_TIME):
        columns = [
            [key + _json(value) for value in python_values(column.cast(pa.string()) if is_id else column)]
            for key, column, is_id in zip(keys, batch.columns, are_ids, strict=True)
        ]
        if len(batch):
            yield (separator + ",\n".join("{" + ", ".join(row) + "}" for row in zip(*columns, strict=True))).encode()
            separator = ",\n"
    yield b"\n]\n" if table.num_rows else b"[]\n"


def csv_chunks(table: pa.Table, exact: bool = False) -> Iterator[bytes]:
    """Writes CSV. Unless `exact`, text that a spreadsheet would run as a formula gets an apostrophe before it."""
    import pyarrow.csv  # which the other formats need not wait for

    if not table.num_columns:
        return
    names = table.column_names if exact else list(map(_defused, table.column_names))
    empty = pa.record_batch([pa.nulls(0, type_) for type_ in table.schema.types], schema=table.schema)
    for index, batch in enumerate(table.to_batches(_ROWS_AT_A_TIME) or [empty]):
        sink = pa.BufferOutputStream()
        flat = pa.record_batch([_for_csv(column, exact) for column in batch.columns], names)
        pyarrow.csv.write_csv(flat, sink, pyarrow.csv.WriteOptions(include_header=index == 0))
        yield sink.getvalue().to_pybytes()


def _for_csv(column: pa.Array, exact: bool) -> pa.Array:
    """Turns all but numbers and booleans into text."""
    kind = pa.types
    if any(test(column.type) for test in (kind.is_integer, kind.is_floating, kind.is_decimal, kind.is_boolean)):
        return column
    if kind.is_string(column.type) and exact:
        return column
    write = _json if kind.is_nested(column.type) else _as_text
    texts = [None if value is None else write(value) for value in python_values(column)]
    return arrays.texts(texts if exact else [text and _defused(text) for text in texts])


def _defused(text: str) -> str:
    return "'" + text if _FORMULA.match(text) and not _PLAIN_NUMBER.fullmatch(text) else text
