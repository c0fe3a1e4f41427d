"""Reads what a comparison needs besides the ops: each step's programs, peaks and collectives, and what has no price."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field

from tfarrow.analyses.rows import Row, fetch, grouped
from tfarrow.sql.database import Database
from tfarrow.sql.measuring import CHOSEN, Choice
from tfarrow.tables.step_views import step_id

PROGRAM_PEAK = "program peak"
_MEMORY_SPACES = {0: PROGRAM_PEAK, 1: f"{PROGRAM_PEAK} on the chip", 5: f"{PROGRAM_PEAK} on the host"}

# TensorFlow's events give only the name of their program. A step's programs run in turn, so its peak is the largest.
_PROGRAMS = f"""
    WITH executed AS (
        SELECT DISTINCT {step_id()} AS step_id, profile_id, program_id, hlo_module FROM trace_events
        WHERE hlo_op IS NOT NULL AND kind IS NOT NULL
    ), ran AS MATERIALIZED (
        SELECT step_id, m.*
        FROM executed e
        JOIN hlo_modules m
            ON m.profile_id = e.profile_id AND coalesce(m.program_id = e.program_id, m.hlo_module = e.hlo_module)
    ), arguments AS (
        SELECT profile_id, program_id, list(shape ORDER BY shape) AS arguments
        FROM hlo_instructions
        JOIN (SELECT DISTINCT profile_id, program_id, entry_computation AS computation FROM ran)
            USING (profile_id, program_id, computation)
        WHERE opcode = 'parameter'
        GROUP BY ALL
    ), peaks AS (
        SELECT profile_id, program_id, list({{'space': memory_space, 'bytes': peak_bytes}}) AS peaks
        FROM hlo_memory
        WHERE peak_bytes IS NOT NULL
        GROUP BY ALL
    )
    SELECT step_id, first(arguments ORDER BY flops DESC NULLS LAST, instruction_count DESC) AS arguments,
        flatten(list(peaks)) AS peaks
    FROM ran LEFT JOIN arguments USING (profile_id, program_id) LEFT JOIN peaks USING (profile_id, program_id)
    GROUP BY step_id
"""

# A StepStats has a replayed peak for each host, and a trace has the allocator's own total at each record.
_ALLOCATOR_PEAKS = f"""
    SELECT step_id, allocator_name, max(bytes) AS peak_bytes
    FROM (
        SELECT {step_id()} AS step_id, allocator_name, peak_bytes AS bytes FROM allocator_peaks
        UNION ALL
        SELECT {step_id()}, allocator_name, bytes_allocated + coalesce(bytes_reserved, 0) FROM trace_allocations
    )
    WHERE allocator_name IS NOT NULL AND bytes IS NOT NULL
    GROUP BY step_id, allocator_name
"""

_COLLECTIVES = """
    SELECT step_id, max(executions) AS collectives
    FROM (SELECT step_id, count(*) AS executions FROM collective_executions GROUP BY step_id, device)
    GROUP BY step_id
"""

_RECOMPILES = f"""
    SELECT run, count(*) AS recompiles FROM trace_compiles SEMI JOIN measured_steps({CHOSEN}) USING (profile_id)
    WHERE is_recompile
    GROUP BY run
"""

# Of the kernels of one execution only one has the price.
_TIME_BY_PRICE = f"""
    SELECT run, step_kind, if(is_priced, NULL, coalesce(op_type, name)) AS unpriced_type, sum(ns)::BIGINT AS ns
    FROM (
        SELECT run, step_kind, name, op_type, sum(time_ns) AS ns,
            bool_or(flops IS NOT NULL OR bytes_accessed IS NOT NULL) AS is_priced
        FROM op_times({CHOSEN})
        WHERE is_cost AND is_work
        GROUP BY ALL
    )
    WHERE ns > 0
    GROUP BY ALL
    ORDER BY ALL
"""


@dataclass
class StepFacts:
    arguments: tuple[str, ...] = ()  # the shapes that its largest program takes
    peak_bytes: dict[str, float] = field(default_factory=dict)  # of each memory space's plan, and of each allocator
    collectives: float = 0  # on one device


def read_steps(database: Database, with_collectives: bool) -> defaultdict[int, StepFacts]:
    """By `step_id`."""
    steps: defaultdict[int, StepFacts] = defaultdict(StepFacts)
    for row in fetch(database, _PROGRAMS):
        facts = steps[row["step_id"]]
        facts.arguments = tuple(row["arguments"] or ())
        for peak in row["peaks"] or ():
            name = _MEMORY_SPACES.get(peak["space"], f"{PROGRAM_PEAK} in space {peak['space']}")
            facts.peak_bytes[name] = max(facts.peak_bytes.get(name, 0), peak["bytes"])
    for row in fetch(database, _ALLOCATOR_PEAKS):
        steps[row["step_id"]].peak_bytes[row["allocator_name"]] = row["peak_bytes"]
    for row in fetch(database, _COLLECTIVES) if with_collectives else ():
        steps[row["step_id"]].collectives = row["collectives"]
    return steps


def read_recompiles(database: Database, choice: Choice) -> dict[str, int]:
    return {row["run"]: row["recompiles"] for row in fetch(database, _RECOMPILES, **choice.parameters)}


def read_time_by_price(database: Database, choice: Choice) -> defaultdict[str, list[Row]]:
    """For each run and kind of step, the time of each type of op that has no price, and of all those that have one."""
    return grouped(fetch(database, _TIME_BY_PRICE, **choice.parameters), "run")
