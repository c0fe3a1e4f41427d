"""The query `history`: it puts runs in order, and `change_points` finds where their time changed."""

from __future__ import annotations

import re
from difflib import get_close_matches
from itertools import pairwise
from typing import Any

import numpy as np

from tfarrow.analyses.computed import Answer, computed_query
from tfarrow.analyses.history.change_points import change_points
from tfarrow.analyses.inference import logarithms
from tfarrow.analyses.rows import Row, fetch, grouped
from tfarrow.errors import QueryError
from tfarrow.lake.labels import are_numbers
from tfarrow.render import advice
from tfarrow.sql.database import Database
from tfarrow.sql.measuring import CHOSEN, Caveat, Choice
from tfarrow.sql.named_queries import STEP_PARAMETERS, Parameter
from tfarrow.tables.declaration import DOUBLE, INT64, TEXT, TIME, Column
from tfarrow.tables.measured_steps import WHOLE_CAPTURE

_QUARTILES = """count(*) AS steps, median(step_ns) AS median_ns, quantile_cont(step_ns, 0.25) AS low_ns,
        quantile_cont(step_ns, 0.75) AS high_ns"""

_STEP_TIMES = f"""
    SELECT run, {_QUARTILES}
    FROM (SELECT run, duration_ns AS step_ns FROM measured_steps({CHOSEN}) WHERE NOT is_whole_capture)
    WHERE step_ns IS NOT NULL
    GROUP BY run
"""

# A GPU op has a launch and kernels. Its work is its kernels, else any other work off the host, else that on the host.
_OP_TIMES = f"""
    SELECT run, {_QUARTILES}
    FROM (
        SELECT run, kind, sum(time_ns) AS step_ns
        FROM op_times({CHOSEN})
        WHERE name = $op AND time_ns IS NOT NULL AND step_kind <> '{WHOLE_CAPTURE}'
        GROUP BY run, step_id, kind
        QUALIFY kind = arg_min(kind, (kind <> 'kernel', kind = 'host', kind)) OVER (PARTITION BY run)
    )
    GROUP BY run
"""

_SORT_KEYS = """
    SELECT run, epoch_us(started_at) AS started_at, value AS label, number AS label_number
    FROM (SELECT run, started_at FROM runs) LEFT JOIN (FROM labels WHERE key = $label::VARCHAR) USING (run)
"""

# difflib is slow, so a misspelt op is compared with only so many names.
_MAX_CONTAINING_NAMES, _MAX_OTHER_NAMES = 1000, 10_000
_MIN_SIMILARITY = 0.3


def history(database: Database, op: str | None, label: str | None, threshold: float, **steps: Any) -> Answer:
    """Gives a row for each timed run, in order of time or of a label."""
    rows = fetch(database, _STEP_TIMES, **steps)
    if not rows:
        return Answer()
    if op is not None:
        rows = fetch(database, _OP_TIMES, op=op, **steps)
        if not rows:
            return Answer(notes=[_no_such_op(database, op)])
    sort_keys = {row["run"]: row for row in fetch(database, _SORT_KEYS, label=label)}
    rows = [row | sort_keys[row["run"]] for row in rows]

    notes = []
    if label is not None:
        labelled = [row for row in rows if row["label"] is not None]
        if not labelled:
            raise QueryError(f"No timed run has the label {label!r}. `tfarrow runs` lists the labels.")
        if len(labelled) < len(rows):
            notes.append(f"Runs left out for lack of the label {label!r}: {len(rows) - len(labelled)}.")
        rows = labelled
    elif any(row["started_at"] is None for row in rows):
        notes.append("Runs that recorded no time of day come last, by name. The parameter label gives another order.")
    notes += Choice(**steps).notes(database, [Caveat.OTHER_KINDS])
    # A corrected reader can measure the same run otherwise, so only runs that were read alike show a change.
    missed = database.missed_changes()
    rows = [row | {"position": place, "reader": missed[row["run"]]} for place, row in enumerate(_in_order(rows), 1)]
    if len(by_reader := grouped(rows, "reader")) > 1:
        notes.append("Different releases read these runs, and each one's have levels of their own.")
    marked = [row for own in by_reader.values() for row in _with_levels(own, threshold)]
    return Answer(sorted(marked, key=lambda row: row["position"]), notes)


def _no_such_op(database: Database, op: str) -> str:
    names = [row["name"] for row in fetch(database, "SELECT DISTINCT name FROM ops")]
    containing = [name for name in names if op in name]
    candidates = containing[:_MAX_CONTAINING_NAMES] or names[:_MAX_OTHER_NAMES]
    close = get_close_matches(op, candidates, n=1, cutoff=_MIN_SIMILARITY)
    missing = f"No measured step has an op named {op!r}."
    return f"{missing} Did you mean {close[0]!r}?" if close else missing


def _in_order(rows: list[Row]) -> list[Row]:
    """Sorts runs by their label, then by their start, and then by their name."""
    by_number = are_numbers(row["label"] or "" for row in rows)
    return sorted(
        rows,
        key=lambda row: (
            row["label_number"] if by_number else _natural_key(row["label"] or ""),
            row["started_at"] is None,
            row["started_at"] or 0,
            _natural_key(row["run"]),
        ),
    )


def _natural_key(text: str) -> list[tuple[int, str]]:
    """Puts `run9` before `run10`. Digits compare by their length first, since `int` refuses very many of them."""
    key = []
    for index, part in enumerate(re.split(r"([0-9]+)", text)):
        is_digits = index % 2 == 1
        digits = part.lstrip("0")
        key.append((len(digits), digits) if is_digits else (0, part))
    return key


def _with_levels(rows: list[Row], threshold: float) -> list[Row]:
    """Adds each run's level, and marks the runs at which a new level begins."""
    medians_ns = np.array([row["median_ns"] for row in rows], np.float64)
    marked = []
    previous_ns = None
    for start, end in pairwise([0, *change_points(logarithms(medians_ns), threshold), len(rows)]):
        level_ns = float(np.median(medians_ns[start:end]))
        marked += [rows[index] | {"level_ns": level_ns} for index in range(start, end)]
        if previous_ns is not None:
            marked[start]["change"] = "slower" if level_ns > previous_ns else "faster"
            marked[start]["ratio"] = level_ns / max(previous_ns, 1)
        previous_ns = level_ns
    return marked


QUERY = computed_query(
    history,
    "Step time, or one op's time, from run to run, with the runs at which it changed.",
    "A change must stand out from the noise between runs and last for two of them; the newest run alone counts if it "
    "differs 3 times. Times are as recorded, so a new machine is a change too. Confirm one with `tfarrow diff`.",
    parameters={
        "op": Parameter("Follow the op of this name. For a GPU op, that is its kernels.", None),
        "label": Parameter("Order the runs by this label, and not by time.", None),
        "threshold": Parameter("The least change that counts.", 0.05, type=float, at_least=0),
        **STEP_PARAMETERS["measured"],
    },
    columns=[
        Column("position", INT64, "The run's place in the order, from 1."),
        Column("run", TEXT, "Name of the run."),
        Column("started_at", TIME, "When it began, in UTC."),
        Column("label", TEXT, "Its value of the label."),
        Column("steps", INT64, "Steps measured."),
        Column("median_ns", INT64, "The median time in one step."),
        Column("low_ns", INT64, "The lower quartile."),
        Column("high_ns", INT64, "The upper quartile."),
        Column("level_ns", INT64, "The median of the runs from one change to the next."),
        Column("change", TEXT, "`slower` or `faster` at the first run of a new level, and else null."),
        Column("ratio", DOUBLE, "There, the new level over the one before."),
    ],
    when_empty=f"These runs have no timed steps. {advice.TIMED_STEPS}",
    reads=[_STEP_TIMES, _OP_TIMES, _SORT_KEYS],
)
