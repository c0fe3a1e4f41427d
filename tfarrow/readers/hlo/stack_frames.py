"""Where in the user's source each instruction came from."""

from __future__ import annotations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfarrow.columns import arrays, strings
from tfarrow.columns.arrays import Indices, Mask
from tfarrow.wire import Rows

# A file is a library's if its path, with forward slashes, matches any of these.
_LIBRARY_PATHS = (
    r"(^|/)(site|dist)-packages/",
    r"\.(egg|whl)/",
    r"(^|/)lib(64)?/python\d[\d.]*t?/",  # the standard library
    r"/(Python\d+|([Aa]na|[Mm]ini)conda\d*|envs/[^/]+)/[Ll]ib/",  # the same on Windows
    r"^<(frozen|embedded) ",
    r"(^|/)third_party/",
    r"\.runfiles/([^/]+/external/|(pip|pypi|rules_python)[^/]*/)",  # what Bazel fetched
    r"__autograph_generated_file",
    # The frameworks themselves, where they run from a checkout, as in NVIDIA's containers.
    r"(^|/)((jax|optax|haiku|chex)/_src|jax/experimental|flax/(core|linen|nnx|training))/",
    r"(^|/)((tf_)?keras/src|tensorflow/python)/",
)


def is_users_file(paths: pa.Array) -> Mask:
    """Which paths lie outside installed packages and the standard library. A null or empty one does not."""
    distinct = strings.encoded(paths)
    with_slashes = strings.spread(pc.replace_substring(distinct.dictionary, "\\", "/"), distinct)
    return strings.matches(with_slashes, ".") & ~strings.matches(with_slashes, "|".join(_LIBRARY_PATHS))


def source_columns(metadata: Rows, frame_index: Rows, module: Indices) -> dict[str, pa.Array]:
    """Each instruction's innermost file and line that are the user's: in its own metadata, or else in its stack.

    `metadata` and `module` have a row for each instruction, and `frame_index` has one for each module.
    """
    names, locations, frames = map(frame_index.child, ("file_names", "file_locations", "stack_frames"))
    location_files = arrays.take_or_null(names["value"], _rows(names, locations["file_name_id"], locations.parent))
    frame_location = _rows(locations, frames["file_location_id"], frames.parent)
    users_frame = _nearest(
        is_wanted=np.append(is_users_file(location_files), False)[frame_location],
        parent=_rows(frames, frames["parent_frame_id"], frames.parent),
    )
    users_location = np.append(frame_location, [-1])[users_frame]
    location = np.append(users_location, [-1])[_rows(frames, metadata["stack_frame_id"], module)]

    own_file = strings.encoded(metadata["source_file"])
    has_own = is_users_file(own_file)
    location[has_own] = -1
    lines = pc.coalesce(
        arrays.where_valid(metadata["source_line"], has_own), arrays.take_or_null(locations["line"], location)
    )
    return {
        "source_file": strings.coalesce(strings.only(own_file, has_own), strings.picked(location_files, location)),
        "source_line": arrays.where_valid(lines, arrays.to_numpy(lines) > 0),
    }


def _rows(table: Rows, ids: pa.Array, module: Indices) -> Indices:
    """The row of each id, or -1. An id counts from 1 within its module's part of the table, and 0 stands for none."""
    place = arrays.to_numpy(ids).astype(np.int64) - 1
    is_in_range = (place >= 0) & (place < np.diff(table.offsets)[module])
    return np.where(is_in_range, table.offsets[module] + place, -1)


def _nearest(is_wanted: Mask, parent: Indices) -> Indices:
    """For each frame, the first wanted one among it and its callers, or -1."""
    reached = np.append(np.where(is_wanted, np.arange(len(parent)), parent), [-1])
    for _ in range(len(parent).bit_length()):  # each round doubles the distance covered
        reached = reached[reached]
    return np.where(np.append(is_wanted, False)[reached], reached, -1)[:-1]
