"""The views of a run's steps.

DuckDB refuses a macro if a view beneath it reads a column of a parameter's name without qualifying it. So within the
views, the kind of step is `sort`, and only their result calls it `step_kind`.
"""

from tfarrow.tables.declaration import BOOL, INT64, PROFILE_KEYS, TEXT, UINT64, Column, View, optional
from tfarrow.tables.trace_steps import TRACE_STEPS
from tfarrow.tables.views import IS_TRACE, OPS

# Evaluation and initialization run far fewer different ops than training. So a StepStats is a main step if it runs at
# least this share of those that the run's typical large step does.
MAIN_STEP_MIN_OP_SHARE = 0.6
# That is the step with this rank, so that a few odd ones do not set the bar. In a shorter run it is the median one.
TYPICAL_STEP_RANK = 3
STEP_STATS_KIND, SMALLER_STEP_STATS_KIND = "Session.run", "Session.run (fewer ops)"

# Of two records of one step, with one `tag` and `machine`, that with the later `recorded_at` supersedes the other.
_STEPS_OF_STEP_STATS = f"""
        SELECT run, source_id, profile_id, step, start_ns, clock, duration_ns, tag, work_fingerprint,
            true AS is_global_step, false AS is_inferred, step AS marked_step,
            coalesce(CASE WHEN clock = 'epoch' THEN start_ns / 1e9 END, wall_time) AS recorded_at,
            coalesce(
                distinct_ops >= {MAIN_STEP_MIN_OP_SHARE} * nth_value(distinct_ops, typical_rank) OVER largest_first,
                true
            ) AS is_large,
            if(is_large, '{STEP_STATS_KIND}', '{SMALLER_STEP_STATS_KIND}') AS sort
        FROM (
            SELECT *, least({TYPICAL_STEP_RANK}, (count(*) OVER (PARTITION BY run) + 1) // 2) AS typical_rank
            FROM unique_profiles
            WHERE timed_rows > 0 AND NOT {IS_TRACE}
        )
        WINDOW largest_first AS (
            PARTITION BY run ORDER BY distinct_ops DESC ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING
        )
"""

# An older reader did not store this. Keras's markers count within an epoch, and a device's within the capture.
_IS_GLOBAL_STEP = "coalesce(is_global_step, name NOT IN ('Profiled batch', 'Steps'))"

# A marker's name can hold its number, as in `train 7`. Peers count as recorded at the same time.
_STEPS_OF_TRACES = f"""
        SELECT run, source_id, profile_id, step, h.host, start_ns, clock, duration_ns, name AS tag, work_fingerprint,
            machine, process_id, {_IS_GLOBAL_STEP} AS is_global_step, is_inferred IS TRUE AS is_inferred,
            is_training, batches, is_cut_short, is_main_program,
            if(is_inferred, NULL, coalesce(marked_step, step)) AS marked_step,
            if(is_inferred, NULL, together_since_ns / 1e9) AS recorded_at,
            coalesce(nullif(if(is_inferred, name, trim(regexp_replace(name, '[0-9]+', '', 'g'), ' _')), ''), 'step')
                AS sort
        FROM trace_steps JOIN trace_hosts h USING (run, profile_id)
"""

# Training comes first, for which a StepStats has only its size to show. Then comes a kind that the newest capture has.
_MAIN_KINDS = """
        SELECT run, sort AS main_kind
        FROM (
            SELECT run, sort, bool_or(coalesce(is_training, is_large, false)) AS trains,
                max(ended_ns) >= max(max(began_ns)) OVER (PARTITION BY run) AS is_current,
                bool_or(is_main_program IS NOT false) AS leads_its_trace, sum(duration_ns) AS total_ns
            FROM listed JOIN (
                SELECT profile_id, start_ns AS began_ns, start_ns + duration_ns AS ended_ns FROM profiles
            ) USING (profile_id)
            GROUP BY run, sort
        )
        QUALIFY row_number() OVER (
            PARTITION BY run ORDER BY trains DESC, is_current DESC, leads_its_trace DESC, total_ns DESC, sort
        ) = 1
"""

_IS_INFERRED = Column("is_inferred", BOOL, "Whether the trace marks no steps, and this is a turn of the loop in it.")

# Where numbers start again in each epoch, one process that records a number twice has not been restarted.
STEPS = View(
    "steps",
    "One row per timed step, with its wall time. `measured_steps` has those that stand for the run.",
    [
        *PROFILE_KEYS,
        optional("host", TEXT, "For a trace, the machine or process. Each has a row for the same step."),
        optional("start_ns", INT64, "Start of the step."),
        optional("clock", TEXT, "What `start_ns` counts from: `epoch` or `capture`."),
        optional("duration_ns", INT64, "From the first start to the last end. Ops overlap, so it is not their sum."),
        Column("is_superseded", BOOL, "Whether the run recorded this step again later, as after a restart."),
        Column("is_main", BOOL, "False for a step of another kind, such as evaluation. See Steps in the docs."),
        optional("main_index", INT64, "Its place in time among the main steps of its run and host, from 1."),
        _IS_INFERRED,
        optional("marked_step", INT64, "The number as marked. Where numbers come again in a trace, `step` counts on."),
        Column("is_global_step", BOOL, "Whether `step` counts from the training's start, as the steps of scalars do."),
        Column("step_kind", TEXT, "Its marker's name without digits, or the names of its functions."),
        *TRACE_STEPS.pick("is_training", "batches", "is_cut_short", "work_fingerprint"),
    ],
    f"""
    WITH of_step_stats AS ({_STEPS_OF_STEP_STATS}), of_traces AS ({_STEPS_OF_TRACES}),
    listed AS MATERIALIZED (FROM of_step_stats UNION ALL BY NAME FROM of_traces), main_kinds AS ({_MAIN_KINDS})
    SELECT run, source_id, profile_id, step, host, start_ns, clock, duration_ns,
        coalesce(step IS NOT NULL AND recorded_at < max(recorded_at) OVER same_step, false)
            AND (is_global_step OR count(DISTINCT process_id) OVER same_step <> 1) AS is_superseded,
        sort = main_kind AS is_main,
        CASE WHEN sort = main_kind THEN row_number() OVER in_order END AS main_index,
        is_inferred, marked_step, is_global_step, sort AS step_kind, is_training, batches, is_cut_short,
        work_fingerprint
    FROM listed JOIN main_kinds USING (run)
    WINDOW same_step AS (PARTITION BY run, step, tag, machine),
        in_order AS (PARTITION BY run, host, sort ORDER BY start_ns, step, profile_id)
    """,
)


def step_id(step: str = "step") -> str:
    """SQL for the key that joins a row to its step.

    A row belongs to the step with its `profile_id` and `step`. But `step` can be null on both sides, and a plain join
    on the two would silently drop those rows.
    """
    return f"hash(profile_id, {step})"


STEP_ID = Column("step_id", UINT64, "Joins `step_ops` to `step_spans`. Do not store it: DuckDB's hash can change.")

STEP_SPANS = View(
    "step_spans",
    "The rows of `steps`, and one for each trace that has no steps. `USING (step_id)` joins it to `step_ops`.",
    [
        *PROFILE_KEYS,
        STEP_ID,
        optional("host", TEXT, "For a step of a trace, the machine or process."),
        optional("start_ns", INT64, "Start of the step or capture."),
        optional("clock", TEXT, "What `start_ns` counts from: `epoch` or `capture`."),
        optional("duration_ns", INT64, "Wall time of the step or capture."),
        Column("is_trace", BOOL, "Whether it is from a trace, where each host has a profile of its own."),
        Column("is_whole_capture", BOOL, "Whether it stands for a whole trace that has no steps."),
        Column("is_superseded", BOOL, "As in `steps`. False for a whole capture."),
        Column("is_main", BOOL, "As in `steps`. False for a whole capture."),
        optional("main_index", INT64, "As in `steps`."),
        _IS_INFERRED,
    ],
    f"""
    SELECT p.run, p.source_id, profile_id,
        if(s.run IS NULL, p.step, s.step) AS step,
        {step_id("s.step")} AS step_id,
        s.host,
        if(s.run IS NULL, p.start_ns, s.start_ns) AS start_ns,
        if(s.run IS NULL, p.clock, s.clock) AS clock,
        if(s.run IS NULL, p.duration_ns, s.duration_ns) AS duration_ns,
        {IS_TRACE} AS is_trace,
        s.run IS NULL AS is_whole_capture,
        coalesce(s.is_superseded, false) AS is_superseded,
        coalesce(s.is_main, false) AS is_main,
        s.main_index,
        coalesce(s.is_inferred, false) AS is_inferred
    FROM unique_profiles p LEFT JOIN steps s USING (profile_id)
    WHERE s.run IS NOT NULL OR is_trace
    """,
)

STEP_OPS = View(
    "step_ops",
    "`ops` with the key that joins each to its row of `step_spans`. Work between a trace's steps joins to none.",
    [*OPS.columns, STEP_ID],
    f"SELECT *, {step_id()} AS step_id FROM ops",
)

# Marked steps go together by their number, and where a host has one number several times, in turn. Inferred steps
# count from each capture's start, so each goes with the step of the run's first host that its middle lies in.
PEER_STEPS = View(
    "peer_steps",
    "For each row of `step_spans`, a key that it shares with the same step of the run's other hosts.",
    [STEP_ID, Column("peer_id", UINT64, "The key. Do not store it either.")],
    """
    WITH spans AS (
        SELECT *, is_trace AND NOT is_whole_capture AND NOT is_superseded AS can_have_peers,
            is_inferred AND clock = 'epoch' AND duration_ns IS NOT NULL AS goes_by_time,
            dense_rank() OVER (PARTITION BY run, is_inferred ORDER BY host) = 1 AS is_first_host
        FROM step_spans
    ), by_time AS (
        SELECT step_id, if(is_first_host, start_ns, start_ns + duration_ns // 2) AS moment_ns,
            last_value(CASE WHEN is_first_host THEN {'id': step_id, 'end_ns': start_ns + duration_ns} END IGNORE NULLS)
                OVER (
                    PARTITION BY run
                    ORDER BY if(is_first_host, start_ns, start_ns + duration_ns // 2), NOT is_first_host
                    ROWS UNBOUNDED PRECEDING
                ) AS latest
        FROM spans
        WHERE goes_by_time
    )
    SELECT step_id,
        CASE
            WHEN moment_ns <= latest.end_ns THEN latest.id
            WHEN can_have_peers AND NOT is_inferred THEN hash(run, step, is_main, row_number() OVER (
                PARTITION BY run, host, step, is_main, can_have_peers ORDER BY start_ns, profile_id
            ))
            ELSE step_id
        END AS peer_id
    FROM spans LEFT JOIN by_time USING (step_id)
    """,
)
