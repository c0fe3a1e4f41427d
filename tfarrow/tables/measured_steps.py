"""Which steps stand for a run. Every answer takes its steps from here."""

from tfarrow.tables.declaration import (
    BOOL,
    DEFAULT_WARMUP,
    INT64,
    PROFILE_KEYS,
    RUN,
    TEXT,
    UINT64,
    Column,
    Macro,
    View,
    optional,
)
from tfarrow.tables.step_views import STEP_ID, STEPS, step_id
from tfarrow.tables.views import IS_TRACE, UNIQUE_PROFILES

WHOLE_CAPTURE = "(whole capture)"  # the kind of step of a trace that has no steps to go by
# The values of `left_out`.
RESTARTED, CUT_SHORT, OTHER_PROGRAMS, NO_DEVICE_WORK = "restarted", "cut short", "other programs", "no device work"
IS_EVERYTHING = "(warmup IS NULL AND step_kind IS NULL)"  # within a macro

_NEVER_NS = 2**62

# A trace with no time of day goes by its file's, which does not say whether it overlaps another host's.
_TIMED_PROFILES = f"""
        SELECT p.run, source_id, profile_id, start_ns, clock, duration_ns, work_fingerprint, {IS_TRACE} AS is_trace,
            coalesce(if(clock = 'epoch', start_ns, NULL), epoch_us(modified_at)::HUGEINT * 1000, 0) AS began_ns,
            coalesce(if(clock = 'epoch', start_ns + duration_ns, NULL), {_NEVER_NS}) AS ended_ns,
            profile_id IN (SELECT profile_id FROM busy_times WHERE kind = 'kernel') AS has_kernels,
            source_id IN (SELECT source_id FROM problems WHERE code = 'device_ops_without_steps') AS misses_devices,
            if(is_trace, profile_id, if(count(*) OVER (PARTITION BY source_id) > 1, source_id, 0)) AS recording
        FROM unique_profiles p JOIN (SELECT source_id, modified_at FROM sources) USING (source_id)
        WHERE timed_rows > 0
"""

_STEPS_AND_WHOLE_CAPTURES = f"""
        SELECT s.* EXCLUDE (main_index, marked_step, is_global_step, is_cut_short, step_kind),
            s.step_kind AS sort, false AS is_whole,
            CASE
                WHEN misses_devices THEN '{NO_DEVICE_WORK}'
                WHEN is_superseded THEN '{RESTARTED}'
                WHEN is_cut_short OR (is_trace AND s.duration_ns IS NULL) THEN '{CUT_SHORT}'
            END AS fault
        FROM all_steps s JOIN timed USING (profile_id)
        UNION ALL BY NAME
        SELECT run, source_id, profile_id, host, start_ns, clock, duration_ns, work_fingerprint, true AS is_whole,
            false AS is_inferred, false AS is_main, '{WHOLE_CAPTURE}' AS sort
        FROM timed LEFT JOIN trace_hosts USING (run, profile_id)
        WHERE is_trace AND (misses_devices OR profile_id NOT IN (
            SELECT profile_id FROM all_steps WHERE duration_ns IS NOT NULL
        ))
"""

_COLUMNS = [
    *PROFILE_KEYS,
    STEP_ID,
    *(column for column in STEPS.columns if column.name in ("host", "start_ns", "clock", "duration_ns")),
    Column("step_kind", TEXT, f"As in `steps`, or `{WHOLE_CAPTURE}` for a trace that has no steps to go by."),
    Column("is_main", BOOL, "As in `steps`. Whole captures are main in a run that has nothing else."),
    *(column for column in STEPS.columns if column.name in ("is_inferred", "batches")),
    Column("is_whole_capture", BOOL, "Whether it stands for a whole trace."),
    Column("is_trace", BOOL, "Whether it is from a trace, where each host has a profile of its own."),
    Column("kind", TEXT, "The kind of op that does its work: `kernel` on an accelerator, and else `host`."),
    Column("capture_id", UINT64, "A trace, or the StepStats of one process. Do not store it."),
    Column("place", INT64, "Its place in time among the steps of its kind in that capture, from 1."),
]

# StepStats are of one process until their step numbers go back, or until another file of several begins. The newest
# capture of each host stands, unless another host began a later one. So does any capture that has the same programs.
# An older one whose loop has another name than the main kind, but the same purpose, was replaced by it.
CAPTURED_STEPS = View(
    "captured_steps",
    "One row per step, or per trace that has none to go by, with its capture and any reason not to measure it.",
    [
        *_COLUMNS,
        optional(
            "left_out",
            TEXT,
            f"`{RESTARTED}`: the run recorded it again. `{CUT_SHORT}`: the trace lacks some of its ops. "
            f"`{OTHER_PROGRAMS}`: a newer capture differs. `{NO_DEVICE_WORK}`: no kernel is in any step of its trace.",
        ),
    ],
    f"""
    WITH all_steps AS MATERIALIZED (FROM steps), timed AS MATERIALIZED ({_TIMED_PROFILES}),
    listed AS ({_STEPS_AND_WHOLE_CAPTURES}), ordered AS (
        SELECT listed.*, is_trace, began_ns, ended_ns, has_kernels, recording,
            NOT is_trace AND (
                step < lag(step) OVER in_turn OR (step = lag(step) OVER in_turn AND lag(is_superseded) OVER in_turn)
            ) AS starts_anew,
            row_number() OVER in_turn AS turn
        FROM listed JOIN timed USING (profile_id)
        WINDOW in_turn AS (PARTITION BY listed.run, recording, sort ORDER BY listed.start_ns, step, profile_id)
    ), placed AS MATERIALIZED (
        SELECT *, row_number() OVER (PARTITION BY capture_id, sort ORDER BY turn) AS place
        FROM (
            SELECT *, hash(run, recording, count(*) FILTER (starts_anew) OVER (
                PARTITION BY run, recording, sort ORDER BY turn
            )) AS capture_id
            FROM ordered
        )
    ), captures AS (
        SELECT run, sort, capture_id, bool_or(is_main) AS has_main_steps, bool_or(has_kernels) AS has_kernels,
            bool_or(is_training) AS trains, min(began_ns) AS began_ns, max(ended_ns) AS ended_ns,
            if(count(work_fingerprint) = count(*), bit_xor(DISTINCT work_fingerprint), NULL) AS programs,
            min(began_ns) = max(min(began_ns)) OVER (PARTITION BY run, sort, host)
                AND max(ended_ns) >= max(min(began_ns)) OVER (PARTITION BY run, sort) AS is_newest
        FROM placed
        WHERE fault IS NULL
        GROUP BY run, sort, capture_id, host
    ), pooled AS (
        SELECT *, is_newest OR coalesce(
            bool_or(is_newest) OVER (PARTITION BY run, sort, programs) AND programs IS NOT NULL, false
        ) AS pools,
            trains = bool_or(trains) FILTER (has_main_steps) OVER of_run
                AND ended_ns < max(began_ns) FILTER (has_main_steps) OVER of_run AS is_earlier_loop
        FROM captures
        WINDOW of_run AS (PARTITION BY run)
    ), judged AS (
        SELECT sort, capture_id,
            pools AND coalesce(
                bool_and(pools) FILTER (has_main_steps) OVER of_capture,
                bool_or(is_earlier_loop) OVER of_capture IS NOT TRUE
            ) AS stands,
            bool_or(has_kernels AND pools) OVER (PARTITION BY run, sort) AS is_on_accelerators
        FROM pooled
        WINDOW of_capture AS (PARTITION BY capture_id)
    )
    SELECT run, source_id, profile_id, step, {step_id()} AS step_id, host, start_ns, clock, duration_ns,
        sort AS step_kind,
        is_main OR (is_whole AND NOT bool_or(is_main AND fault IS NULL) OVER (PARTITION BY run)) AS is_main,
        is_inferred, batches, is_whole AS is_whole_capture, is_trace,
        if(coalesce(is_on_accelerators, has_kernels), 'kernel', 'host') AS kind, capture_id, place,
        coalesce(fault, CASE WHEN NOT stands THEN '{OTHER_PROGRAMS}' END) AS left_out
    FROM placed LEFT JOIN judged USING (capture_id, sort)
    """,
)

# Within a macro, a parameter clashes with a column of its name, which must be qualified as in `s.step_kind`.
MEASURED_STEPS = Macro(
    "measured_steps",
    "One row per step that counts: those of the main kind in the captures that stand, less each capture's first "
    "`warmup`. A last step stays if a host has no other. `step_kind` is a glob that picks other kinds. With both "
    "null, no step is left out.",
    [
        *_COLUMNS,
        Column("is_warmup", BOOL, "Whether it is among the first `warmup`, and counts for lack of any other."),
        Column("steps", INT64, "The rows that its run has here. A figure for one step of one host is a sum over this."),
    ],
    f"""
    WITH asked AS (
        SELECT coalesce(warmup::BIGINT, {DEFAULT_WARMUP}) AS first_steps, step_kind::VARCHAR AS pattern,
            {IS_EVERYTHING} AS takes_all
    )
    SELECT * EXCLUDE (left_out), count(*) OVER (PARTITION BY run) AS steps
    FROM (
        SELECT s.*, place <= first_steps AND NOT is_whole_capture AS is_warmup
        FROM captured_steps s, asked
        WHERE takes_all OR (left_out IS NULL AND coalesce(s.step_kind = pattern OR s.step_kind GLOB pattern, is_main))
        QUALIFY takes_all OR NOT is_warmup OR (
            bool_and(is_warmup) OVER (PARTITION BY run, host, s.step_kind)
            AND place = max(place) OVER (PARTITION BY capture_id, s.step_kind)
        )
    )
    """,
)

MEASURED_PROFILES = Macro(
    "measured_profiles",
    "`unique_profiles`, less those that have timings but none of the steps of `measured_steps`.",
    UNIQUE_PROFILES.columns,
    f"""
    FROM unique_profiles
    WHERE {IS_EVERYTHING} OR timed_rows = 0 OR profile_id IN (SELECT profile_id FROM measured_steps(warmup, step_kind))
    """,
)

_SLICE_COLUMNS = [
    RUN,
    Column("profile_id", INT64, "The trace or StepStats."),
    Column("slice", INT64, "Its place in time within that profile, from 1."),
    Column("clock", TEXT, "What the times count from: `epoch` or `capture`."),
    Column("start_ns", INT64, "Its start."),
    Column("end_ns", INT64, "Its end."),
]

STEP_SLICES = View(
    "step_slices",
    "A profile's wall time, cut wherever a step begins or ends. A slice has a row for each step that holds it, which "
    "is one unless threads run steps side by side.",
    [*_SLICE_COLUMNS, optional("step_id", UINT64, "The step. Null for a slice that lies between steps.")],
    f"""
    WITH edges AS MATERIALIZED (
        SELECT *, dense_rank() OVER (PARTITION BY profile_id ORDER BY at_ns) AS slice
        FROM (
            SELECT run, profile_id, step_id, clock, unnest([start_ns, start_ns + duration_ns]) AS at_ns
            FROM captured_steps
            WHERE start_ns + duration_ns IS NOT NULL AND left_out IS DISTINCT FROM '{NO_DEVICE_WORK}'
        )
    ), slices AS (
        SELECT run, profile_id, slice, max(clock) AS clock, at_ns AS start_ns,
            lead(at_ns) OVER (PARTITION BY profile_id ORDER BY slice) AS end_ns
        FROM edges
        GROUP BY run, profile_id, slice, at_ns
    ), held AS (
        SELECT profile_id, step_id, unnest(range(min(slice), max(slice))) AS slice
        FROM edges
        GROUP BY profile_id, step_id
    )
    FROM slices LEFT JOIN held USING (profile_id, slice)
    WHERE end_ns IS NOT NULL
    """,
)

MEASURED_SLICES = Macro(
    "measured_slices",
    "Each slice of `step_slices` once, if it is in a step of `measured_steps`, or in no step and between two of them.",
    [*_SLICE_COLUMNS, Column("is_between_steps", BOOL, "Whether it is in no step.")],
    """
    SELECT run, profile_id, slice, clock, start_ns, end_ns, count(step_id) = 0 AS is_between_steps
    FROM step_slices LEFT JOIN (SELECT step_id, true AS is_measured FROM measured_steps(warmup, step_kind))
        USING (step_id)
    GROUP BY run, profile_id, slice, clock, start_ns, end_ns
    WINDOW one_profile AS (PARTITION BY profile_id)
    QUALIFY bool_or(is_measured) OR (is_between_steps AND slice
        BETWEEN min(min(slice) FILTER (is_measured)) OVER one_profile
        AND max(max(slice) FILTER (is_measured)) OVER one_profile)
    """,
)
