"""Chooses one step of each run, and reads its ops and their edges."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from tfarrow.analyses.rows import Row, fetch, grouped
from tfarrow.sql.database import Database
from tfarrow.sql.measuring import CHOSEN

# What a step's ops come from, the best first.
STEP_STATS, TRACE, COST_GRAPH = ORIGINS = ("step_stats", "trace", "cost_graph")

# The measured step of median length, or else that of the other steps. A trace counts only with a source of edges. Of
# cost graphs, the last knows most.
_CHOICES = f"""
    WITH timed AS (
        SELECT s.run, profile_id, s.step, step_id, s.start_ns, s.clock, s.duration_ns, is_trace,
            timed_rows // count(*) OVER (PARTITION BY profile_id) AS op_count,
            step_id NOT IN (SELECT step_id FROM measured_steps({CHOSEN})) AS is_unusual
        FROM step_spans s JOIN profiles USING (profile_id)
        WHERE NOT is_whole_capture AND s.start_ns IS NOT NULL AND ($step::BIGINT IS NULL OR s.step = $step::BIGINT)
    ), median_steps AS (
        FROM timed
        WHERE NOT is_trace OR run IN (SELECT run FROM graphs) OR profile_id IN (SELECT profile_id FROM hlo_modules)
        WINDOW alike AS (PARTITION BY run, is_unusual, is_trace)
        QUALIFY row_number() OVER (alike ORDER BY duration_ns, step, profile_id) = (count(*) OVER alike + 1) // 2
    ), cost_graphs AS (
        SELECT profile_id, count(*) AS op_count FROM cost_nodes
        WHERE run IN (SELECT run FROM profiles EXCEPT SELECT run FROM median_steps)
        GROUP BY ALL
    ), options AS (
        SELECT run, profile_id, step, step_id, start_ns, clock, op_count,
            if(is_trace, '{TRACE}', '{STEP_STATS}') AS origin, is_unusual, 0 AS record_index
        FROM median_steps
        UNION ALL
        SELECT run, profile_id, step, NULL, NULL, NULL, op_count, '{COST_GRAPH}', false, record_index
        FROM profiles JOIN cost_graphs USING (profile_id)
        WHERE $step::BIGINT IS NULL OR step = $step::BIGINT
    )
    SELECT run, profile_id, step, step_id, start_ns, clock, op_count, origin
    FROM options
    QUALIFY row_number() OVER (
        PARTITION BY run
        ORDER BY list_position({list(ORIGINS)}, origin), is_unusual, step DESC, record_index DESC, profile_id
    ) = 1
    ORDER BY start_ns DESC, run
"""

_IS_CHOSEN = "profile_id IN (SELECT unnest($profiles::BIGINT[]))"

# An op is done when its kernel function returns, which can be before the executor's row ends.
_NODE_STATS = f"""
    SELECT profile_id, op_name AS name, op_type, full_device AS device, role, start_ns, clock, duration_ns,
        start_ns + least(duration_ns, coalesce(nullif(op_end_rel_nanos, 0), op_end_rel_micros * 1e3))::BIGINT
            AS done_ns,
        CASE WHEN role <> 'kernel' THEN timeline_label END AS label
    FROM node_stats
    WHERE {_IS_CHOSEN} AND role IN ('executor', 'launch', 'call', 'kernel') AND op_name <> '_SOURCE'
        AND start_ns IS NOT NULL AND duration_ns IS NOT NULL
    ORDER BY start_ns, node_index
"""

_TRACED_OPS = f"""
    SELECT profile_id, name, op_type, device, thread, kind, hlo_op, program_id, start_ns, duration_ns, pooled_ns
    FROM step_ops
    WHERE {_IS_CHOSEN} AND step_id IN (SELECT unnest($steps::UBIGINT[])) AND kind IN ('host', 'kernel', 'copy')
        AND start_ns IS NOT NULL AND duration_ns IS NOT NULL
    ORDER BY start_ns, duration_ns DESC, op_index
"""

_COST_NODES = f"""
    SELECT profile_id, name, any_value(device) AS device, max(compute_cost) AS compute_cost FROM cost_nodes
    WHERE {_IS_CHOSEN} AND name NOT IN ('_SOURCE', '_SINK') GROUP BY ALL ORDER BY min(node_index)
"""

# A Send and its Recv have no edge, but they name the same tensor.
_GRAPH_EDGES = f"""
    WITH used AS (SELECT DISTINCT profile_id, graph_id FROM profile_nodes WHERE {_IS_CHOSEN}), ends AS (
        SELECT profile_id, name, op LIKE '%Send' AS is_send, s AS tensor
        FROM used JOIN graph_nodes USING (graph_id) JOIN graph_attrs USING (graph_id, name)
        WHERE op IN ('_Send', '_HostSend', '_Recv', '_HostRecv') AND attr = 'tensor_name'
    )
    SELECT profile_id, name, list(input_name) AS inputs FROM (
        SELECT profile_id, name, input_name FROM used JOIN graph_edges USING (graph_id) WHERE function IS NULL
        UNION ALL
        SELECT profile_id, recv.name, send.name
        FROM ends recv JOIN ends send USING (profile_id, tensor) WHERE send.is_send AND NOT recv.is_send
    )
    GROUP BY ALL
"""

_COST_EDGES = f"""
    SELECT profile_id, name, list(preceding_name) AS inputs FROM cost_edges
    WHERE {_IS_CHOSEN} AND preceding_name <> '_SOURCE' GROUP BY ALL
"""

_HLO_INSTRUCTIONS = f"""
    SELECT profile_id, program_id, computation, name, operands, called_computations
    FROM hlo_instructions WHERE {_IS_CHOSEN} ORDER BY id
"""

STATEMENTS = [_CHOICES, _NODE_STATS, _TRACED_OPS, _COST_NODES, _GRAPH_EDGES, _COST_EDGES, _HLO_INSTRUCTIONS]


@dataclass(frozen=True)
class Step:
    """The step that stands for a run. A cost graph has no start and no clock."""

    run: str
    profile_id: int
    step: int | None
    step_id: int | None
    start_ns: int | None
    clock: str | None
    op_count: int  # roughly
    origin: str


@dataclass(frozen=True)
class Recording:
    step: Step
    ops: list[Row]  # from `_NODE_STATS`, `_TRACED_OPS` or `_COST_NODES`, as the step's origin says
    graph: dict[str, list[str]]
    hlo_instructions: list[Row]


def choose_steps(database: Database, number: int | None, chosen: Row) -> list[Step]:
    """Chooses a step of each run, with this number if one is given. The newest comes first."""
    return [Step(**row) for row in fetch(database, _CHOICES, step=number, **chosen)]


def read_recordings(database: Database, steps: list[Step]) -> Iterator[Recording]:
    """Reads all the steps together, with one statement for each kind of row."""
    database = database.only([step.run for step in steps])

    def by_profile(statement: str, *origins: str, **parameters: list[int | None]) -> dict[int, list[Row]]:
        profiles = [step.profile_id for step in steps if step.origin in origins]
        return grouped(fetch(database, statement, profiles=profiles, **parameters) if profiles else [], "profile_id")

    ops_by_origin = {
        STEP_STATS: by_profile(_NODE_STATS, STEP_STATS),
        TRACE: by_profile(_TRACED_OPS, TRACE, steps=[step.step_id for step in steps]),
        COST_GRAPH: by_profile(_COST_NODES, COST_GRAPH),
    }
    graph_edges = by_profile(_GRAPH_EDGES, *ORIGINS)
    cost_edges = by_profile(_COST_EDGES, STEP_STATS, COST_GRAPH)
    hlo_instructions = by_profile(_HLO_INSTRUCTIONS, TRACE)

    for step in steps:
        ops = ops_by_origin[step.origin][step.profile_id]
        graph: dict[str, list[str]] = defaultdict(list)
        for node in (*graph_edges[step.profile_id], *cost_edges[step.profile_id]):
            graph[node["name"]] += node["inputs"]
        yield Recording(step, ops, dict(graph), hlo_instructions[step.profile_id])
