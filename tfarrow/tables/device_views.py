"""The views that the queries on busy, idle and communicating devices share."""

from tfarrow.tables.categories import ACTIVITY
from tfarrow.tables.declaration import BOOL, INT64, PROFILE_KEYS, RUN, TEXT, UINT64, Column, View, optional
from tfarrow.tables.step_views import STEP_OPS

BUSY_WINDOWS = View(
    "busy_windows",
    "The time of a profile's steps, or else all of it, as intervals that do not overlap.",
    [
        RUN,
        Column("profile_id", INT64, "The step or capture."),
        Column("clock", TEXT, "What the times count from: `epoch` or `capture`."),
        Column("start_ns", INT64, "Start of the interval."),
        Column("end_ns", INT64, "Its end."),
        Column("is_whole_capture", BOOL, "Whether it is all of a trace that has no steps to go by."),
        Column("step_id", UINT64, "Joins it to its row of `step_spans`, if it is of one step."),
    ],
    """
    SELECT s.run, s.profile_id, s.clock, s.start_ns, end_ns, bool_or(is_whole_capture) AS is_whole_capture,
        arg_min(step_id, c.start_ns) AS step_id
    FROM step_slices s JOIN captured_steps c USING (step_id)
    GROUP BY ALL
    """,
)

TIMED_OPS = View(
    "timed_ops",
    "The rows of `step_ops` that have a start and a duration, with what each keeps its device busy with.",
    [
        *STEP_OPS.columns,
        Column("end_ns", INT64, "Its end."),
        optional(
            "activity",
            TEXT,
            "`compute`, `copy`, `collective` or `waiting`. Null for a loop or a call around other ops.",
        ),
    ],
    f"""
    SELECT *, start_ns + duration_ns AS end_ns, {ACTIVITY} AS activity
    FROM step_ops
    WHERE start_ns IS NOT NULL AND duration_ns IS NOT NULL
    """,
)

# An asynchronous collective goes by its start, which its other parts lead to through their first operands. Without the
# program, by its name. One execution can be several kernels, so the k-th of each name make up the k-th execution.
COLLECTIVE_EXECUTIONS = View(
    "collective_executions",
    "One row per execution of a collective on a device. Its kernels count as one, and so do its start and its done.",
    [
        *PROFILE_KEYS,
        *(column for column in STEP_OPS.columns if column.name in ("host", "device", "kind", "step_id")),
        optional("hlo_module", TEXT, "The program's name, where the trace holds the program."),
        optional("program_id", UINT64, "As in `ops`."),
        optional("hlo_op", TEXT, "The HLO instruction; of an asynchronous pair, the start."),
        Column("name", TEXT, "As in `ops`."),
        optional("op_type", TEXT, "The kind of collective, such as `all-reduce`."),
        Column("execution", INT64, "Its place among the executions of this op in this step on this device, from 1."),
        optional("message_bytes", INT64, "As in `hlo_instructions`."),
        optional("group_size", INT64, "As in `hlo_instructions`."),
        optional("replica_groups", TEXT, "As in `hlo_instructions`."),
        Column("clock", TEXT, "What the times count from: `epoch` or `capture`."),
        Column("start_ns", INT64, "Start of its first part."),
        Column("end_ns", INT64, "End of its last part."),
    ],
    r"""
    WITH instructions AS (
        SELECT profile_id, program_id, name AS hlo_op, hlo_module, collective, message_bytes, group_size,
            replica_groups, CASE WHEN regexp_matches(opcode, '-(done|update)$') THEN operands[1] END AS continues
        FROM hlo_instructions
        WHERE collective IS NOT NULL
    ), parts AS (
        SELECT o.run, o.source_id, o.profile_id, o.step, host, device, kind, step_id, o.program_id, name, clock,
            start_ns, end_ns, own.hlo_module, own.message_bytes, own.group_size, own.replica_groups,
            coalesce(own.collective, op_type) AS op_type,
            coalesce(
                earlier.continues, own.continues,
                if(own.hlo_op IS NULL, regexp_replace(o.hlo_op, '-done(\.\d+)?$', '-start\1'), o.hlo_op)
            ) AS first_op,
            row_number() OVER (
                PARTITION BY step_id, device, kind, o.program_id, coalesce(o.hlo_op, name), kernel_name
                ORDER BY start_ns
            ) AS execution
        FROM timed_ops o
        LEFT JOIN instructions own USING (profile_id, program_id, hlo_op)
        LEFT JOIN instructions earlier
            ON (earlier.profile_id, earlier.program_id, earlier.hlo_op) = (o.profile_id, o.program_id, own.continues)
        WHERE category = 'collective'
        QUALIFY kind <> 'host' OR bool_and(kind = 'host') OVER (PARTITION BY o.profile_id)
    )
    SELECT run, source_id, profile_id, step, host, device, kind, step_id, any_value(hlo_module) AS hlo_module,
        program_id, first_op AS hlo_op, arg_min(name, start_ns) AS name, arg_min(op_type, start_ns) AS op_type,
        execution, any_value(message_bytes) AS message_bytes, any_value(group_size)::BIGINT AS group_size,
        any_value(replica_groups) AS replica_groups, clock, min(start_ns) AS start_ns, max(end_ns) AS end_ns
    FROM parts
    GROUP BY run, source_id, profile_id, step, host, device, kind, step_id, program_id, first_op,
        coalesce(first_op, parts.name), execution, clock
    """,
)
