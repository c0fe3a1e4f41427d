"""A run's peak memory, from its allocator or from the plan of its largest program."""

from __future__ import annotations

import re
from collections import Counter

from tfarrow.analyses.findings.asking import ALL_ROWS, Asker
from tfarrow.analyses.findings.costs import layer_at
from tfarrow.analyses.findings.values import Holder, Memory, Query
from tfarrow.analyses.rows import Row
from tfarrow.render.cells import size
from tfarrow.render.words import short_paths, shortened

HOLDERS_KEPT = 4
_MIN_HOLDER_SHARE = 0.005
_LONGEST_PROGRAM_NAME = 50
_MAIN_MEMORY_SPACE = 0
_OF_THE_HOST = re.compile(r"(?i)cpu|host")
_BUFFER_KINDS = {"parameter": "arguments", "output": "results", "constant": "constants", "temporary": "temporaries"}


def read_memory(asker: Asker, depths: dict[str, int | None]) -> dict[str, Memory]:
    """By run. `depths` says how many levels of a layer's name each run is shown with."""
    database = asker.database
    has_records = database.may_have("allocator_peaks") or database.may_have("trace_allocations")
    peaks = asker.query("peak_memory", if_=has_records, limit=HOLDERS_KEPT)
    plans = asker.query("program_memory", if_=database.may_have("hlo_memory"), programs=1, limit=ALL_ROWS)
    found = {}
    for run in {*peaks, *plans}:
        records, plan = _of_the_fullest_allocator(peaks[run]), _of_the_largest_program(plans[run])
        names_holders = any(row["name"] and (row["share"] or 0) >= _MIN_HOLDER_SHARE for row in records)
        if plan and not names_holders:
            found[run] = _planned(plan, depths.get(run), records)
        elif records:
            found[run] = _allocated(records)
    return found


def _of_the_fullest_allocator(rows: list[Row]) -> list[Row]:
    """An accelerator's goes before the host's. The rows come with the highest peak first."""
    rows = [row for row in rows if row["peak_bytes"] > 0]
    rows = [row for row in rows if not _OF_THE_HOST.search(row["allocator_name"] or "")] or rows
    return _like_the_first(rows, "profile_id", "host", "allocator_name")


def _of_the_largest_program(rows: list[Row]) -> list[Row]:
    rows = [row for row in _like_the_first(rows, "profile_id", "program_id") if row["ran"] is not False]
    return [row for row in rows if row["memory_space"] == _MAIN_MEMORY_SPACE and row["peak_bytes"]]


def _like_the_first(rows: list[Row], *columns: str) -> list[Row]:
    return [row for row in rows if all(row[column] == rows[0][column] for column in columns)]


def _allocated(rows: list[Row]) -> Memory:
    peak = rows[0]
    held = Counter({row["name"] or "(from before the trace, or of no known op)": row["held_bytes"] for row in rows})
    return Memory(
        peak_bytes=peak["peak_bytes"],
        basis=f"in the allocator {peak['allocator_name']}",
        holders=_holders(held, peak["peak_bytes"]),
        more=Query("peak_memory"),
        note="" if peak["includes_earlier"] else "It leaves out what is older than the step, such as weights.",
    )


def _planned(rows: list[Row], depth: int | None, records: list[Row]) -> Memory:
    held: Counter[str] = Counter()
    files = short_paths({row["source_file"] for row in rows if row["source_file"]})
    for row in rows:
        if row["held_bytes"]:
            held[_holder_name(row, depth, files)] += row["held_bytes"]
    peak = records[0] if records else None
    return Memory(
        peak_bytes=rows[0]["peak_bytes"],
        basis=f"on one device, as planned for the program {short_program_name(rows[0]['hlo_module'])}",
        holders=_holders(held, rows[0]["peak_bytes"]),
        more=Query("program_memory"),
        note=f"The allocator {peak['allocator_name']} reached {size(peak['peak_bytes'])}." if peak else "",
    )


def short_program_name(name: str) -> str:
    """TensorFlow appends the function's attributes, and their hashes, to its name."""
    return shortened(name.partition("__Xla")[0] or name, _LONGEST_PROGRAM_NAME)


def _holder_name(row: Row, depth: int | None, files: dict[str, str]) -> str:
    kind: str = _BUFFER_KINDS.get(row["buffer_kind"]) or row["buffer_kind"]
    if row["layer"]:
        return f"{kind} of {layer_at(row['layer'], depth)}"
    if row["source_file"]:
        return f"{kind} of {files[row['source_file']]}:{row['source_line']}"
    return kind


def _holders(held: Counter[str], peak_bytes: int) -> tuple[Holder, ...]:
    holders = (Holder(name, count, count / peak_bytes) for name, count in held.most_common(HOLDERS_KEPT))
    return tuple(holder for holder in holders if holder.share >= _MIN_HOLDER_SHARE)
