"""Element types, shapes and the values of small tensors, as every table shows them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tfarrow.columns import arrays, groups
from tfarrow.columns.arrays import Indices, Mask, Numbers
from tfarrow.readers.common.enums import enum_column
from tfarrow.wire import Rows, schema

_DTYPE = {name.removeprefix("DT_"): number for number, name in schema.enum_names("tensorflow.DataType").items()}
_REFERENCE_OFFSET = 100  # DT_FLOAT_REF is DT_FLOAT + 100, and so on
_MOST_ELEMENTS = 2**58  # with more, a tensor's size in bytes could overflow


class _Storage(NamedTuple):
    element: str  # as a NumPy type
    listed_in: str  # the field that holds the elements when `tensor_content` does not


_STORAGE = {
    _DTYPE["FLOAT"]: _Storage("<f4", "float_val"),
    _DTYPE["DOUBLE"]: _Storage("<f8", "double_val"),
    _DTYPE["HALF"]: _Storage("<f2", "half_val"),
    _DTYPE["BFLOAT16"]: _Storage("<u2", "half_val"),
    _DTYPE["INT8"]: _Storage("i1", "int_val"),
    _DTYPE["INT16"]: _Storage("<i2", "int_val"),
    _DTYPE["INT32"]: _Storage("<i4", "int_val"),
    _DTYPE["INT64"]: _Storage("<i8", "int64_val"),
    _DTYPE["UINT8"]: _Storage("u1", "int_val"),
    _DTYPE["UINT16"]: _Storage("<u2", "int_val"),
    _DTYPE["UINT32"]: _Storage("<u4", "uint32_val"),
    _DTYPE["UINT64"]: _Storage("<u8", "uint64_val"),
    _DTYPE["BOOL"]: _Storage("?", "bool_val"),
}
# The bytes in an element, for the types whose values are not read.
_OTHER_SIZES = {
    "COMPLEX64": 8,
    "COMPLEX128": 16,
    "QINT8": 1,
    "QUINT8": 1,
    "QINT16": 2,
    "QUINT16": 2,
    "QINT32": 4,
    "FLOAT8_E5M2": 1,
    "FLOAT8_E4M3FN": 1,
    "FLOAT8_E4M3FNUZ": 1,
    "FLOAT8_E4M3B11FNUZ": 1,
    "FLOAT8_E5M2FNUZ": 1,
}
_ELEMENT_BYTES = np.zeros(_REFERENCE_OFFSET, np.int64)  # by DataType, and 0 where it is not fixed
_ELEMENT_BYTES[list(_STORAGE)] = [np.dtype(storage.element).itemsize for storage in _STORAGE.values()]
_ELEMENT_BYTES[[_DTYPE[name] for name in _OTHER_SIZES]] = list(_OTHER_SIZES.values())

FLOAT_TYPES = [_DTYPE[name] for name in ("FLOAT", "DOUBLE", "HALF", "BFLOAT16")]
# Those whose values fit a signed 64-bit column.
INTEGER_TYPES = [_DTYPE[name] for name in ("INT8", "INT16", "INT32", "INT64", "UINT8", "UINT16", "UINT32")]
BOOL_TYPES = [_DTYPE["BOOL"]]


def dtype_names(numbers: pa.Array) -> pa.DictionaryArray:
    return enum_column(numbers, "tensorflow.DataType")


def shapes(shape: Rows, valid: Mask | bool = True) -> pa.Array:
    """The sizes of each TensorShapeProto as a list, or null for an unknown rank. An absent shape is a scalar's."""
    dims = shape.child("dim")
    has_rank = ~shape.numbers("unknown_rank") | (np.diff(dims.offsets) > 0)
    return dims.lists("size", has_rank & valid)


def shape_columns(shape: Rows) -> dict[str, pa.Array]:
    """The columns that store a TensorShapeProto whole. They are null where the rows have none."""
    dims, present = shape.child("dim"), shape.present
    columns = {"shape": shapes(shape, present), "unknown_rank": arrays.where_valid(shape["unknown_rank"], present)}
    if (is_named := arrays.byte_lengths(dims["name"]) > 0).any():
        columns["dim_names"] = dims.lists("name", groups.any_of(is_named, dims.offsets))
    return columns


def element_counts(shapes: pa.Array) -> pa.Array:
    """How many elements each shape has, or null where a size or the rank is unknown."""
    starts = arrays.to_numpy(shapes.offsets)
    sizes = arrays.to_numpy(shapes.values)[: starts[-1]]
    with np.errstate(over="ignore", invalid="ignore"):
        fits = groups.reduce(np.multiply, sizes.astype(np.float64), starts, empty=1) < _MOST_ELEMENTS
    is_known = arrays.is_valid(shapes) & fits & ~groups.any_of(sizes < 0, starts)
    return arrays.from_numpy(groups.reduce(np.multiply, sizes, starts, empty=1), is_known)


def byte_sizes(dtypes: Numbers, counts: pa.Array) -> pa.Array:
    """The bytes that so many elements take, or null for a type without a fixed size."""
    is_dtype = (dtypes > 0) & (dtypes < 2 * _REFERENCE_OFFSET)
    each = np.where(is_dtype, _ELEMENT_BYTES[dtypes % _REFERENCE_OFFSET], 0)
    return arrays.from_numpy(arrays.to_numpy(counts) * each, arrays.is_valid(counts) & (each > 0))


def tensor_sizes(tensor: Rows, counts: pa.Array) -> pa.Array:
    """The bytes in each TensorProto. For strings that is known only if it lists them all."""
    dtypes, texts = tensor.numbers("dtype"), tensor.child("string_val")
    fixed = byte_sizes(dtypes, counts)
    text_bytes = groups.sums(arrays.byte_lengths(texts["value"]).astype(np.int64), texts.offsets)
    has_all_text = (dtypes == _DTYPE["STRING"]) & (np.diff(texts.offsets) == arrays.to_numpy(counts, null=-1))
    sizes = np.where(has_all_text, text_bytes, arrays.to_numpy(fixed))
    return arrays.from_numpy(sizes, has_all_text | arrays.is_valid(fixed))


class Elements(NamedTuple):
    """The values of some tensors, end to end."""

    is_read: Mask  # by tensor
    offsets: Indices  # where each tensor's elements begin
    floats: Numbers  # every element
    integers: Numbers  # the same exactly, and 0 for one of a float type


def elements(tensor: Rows, counts: pa.Array, wanted: Mask) -> Elements:
    """Read the values of the wanted TensorProtos, of those that hold numbers and are consistent."""
    dtypes, content_bytes = tensor.numbers("dtype"), arrays.byte_lengths(tensor["tensor_content"])
    is_packed = content_bytes > 0
    is_read = wanted & arrays.is_valid(counts) & np.isin(dtypes, list(_STORAGE))
    is_read &= ~is_packed | (content_bytes == arrays.to_numpy(byte_sizes(dtypes, counts)))

    read_counts = arrays.to_numpy(counts) * is_read
    offsets = np.append([0], np.cumsum(read_counts))
    owner = np.repeat(np.arange(len(tensor)), read_counts)
    place = groups.positions(owner, offsets)
    floats, integers = np.zeros(len(owner)), np.zeros(len(owner), np.int64)
    for dtype in np.unique(dtypes[is_read]).tolist():
        for is_stored_so, read in ((is_packed, _packed_values), (~is_packed, _listed_values)):
            rows = np.flatnonzero(((dtypes == dtype) & is_stored_so)[owner])
            values = read(tensor, _STORAGE[dtype], owner[rows], place[rows])
            with np.errstate(invalid="ignore"):
                floats[rows] = _from_bfloat16(values) if dtype == _DTYPE["BFLOAT16"] else values
            if dtype not in FLOAT_TYPES:
                integers[rows] = values
    return Elements(is_read, offsets, floats, integers)


def _packed_values(tensor: Rows, storage: _Storage, owner: Indices, place: Indices) -> Numbers:
    starts, content = arrays.binary_parts(tensor["tensor_content"])
    element = np.dtype(storage.element)
    first_bytes = starts[owner] + place * element.itemsize
    values: Numbers = content[first_bytes[:, None] + np.arange(element.itemsize)].view(element).ravel()
    return values


def _listed_values(tensor: Rows, storage: _Storage, owner: Indices, place: Indices) -> Numbers:
    """A list that is shorter than its tensor repeats its last value, and an empty one stands for zeros."""
    listed, element = tensor.child(storage.listed_in), np.dtype(storage.element)
    lengths = np.diff(listed.offsets)[owner]
    has_values = lengths > 0
    found = listed.numbers("value")[(listed.offsets[owner] + np.minimum(place, lengths - 1))[has_values]]
    values = np.zeros(len(owner), element)
    # `half_val` holds the bits of each float, as an integer.
    values[has_values] = found.astype("<u2").view(element) if element == np.float16 else found.astype(element)
    return values


def _from_bfloat16(bits: Numbers) -> Numbers:
    """A bfloat16 is the upper half of a float32."""
    floats: Numbers = (bits.astype("<u4") << 16).view("<f4")
    return floats
