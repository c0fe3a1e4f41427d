"""The views of whole runs, and of their scalars."""

from tfarrow.tables.context import SCALARS
from tfarrow.tables.declaration import BOOL, INT64, RUN, TIME, Column, View, optional

# Every START of a run but the first is a restart.
MARKED_SCALARS = View(
    "marked_scalars",
    "`scalars`, with those marked that a restart made obsolete.",
    [
        *SCALARS.columns,
        Column(
            "is_superseded",
            BOOL,
            "Whether the run wrote this tag and step again later, or later started again from this step or before.",
        ),
    ],
    """
    WITH restarts AS (
        SELECT run, wall_time, step FROM session_logs WHERE status = 'START'
        QUALIFY row_number() OVER (PARTITION BY run ORDER BY wall_time, record_index) > 1
    )
    SELECT *,
        row_number() OVER (PARTITION BY run, tag, step ORDER BY wall_time DESC, source_id, record_index DESC) > 1
        OR EXISTS (FROM restarts r WHERE r.run = s.run AND r.wall_time > s.wall_time AND r.step <= s.step)
        AS is_superseded
    FROM scalars s
    """,
)

# Seconds since the epoch, from 1973 to 2286. Any other `wall_time` is no time of day.
_PLAUSIBLE_WALL_TIMES = "1e8 AND 1e10"

# Of a group of profiles.
STARTED_AT = f"""make_timestamp(min(coalesce(
            CASE WHEN clock = 'epoch' THEN start_ns // 1000 END,
            CASE WHEN wall_time BETWEEN {_PLAUSIBLE_WALL_TIMES} THEN (wall_time * 1e6)::BIGINT END
        )))"""

RUNS = View(
    "runs",
    "One row per run. Each label is a further column, named `label_KEY` if KEY alone would clash.",
    [
        RUN,
        Column("sources", INT64, "Files converted."),
        Column("profiles", INT64, "Captures, not counting copies."),
        Column("timed_steps", INT64, "Rows in `steps`."),
        optional("median_step_ns", INT64, "The median wall time of those in `measured_steps`."),
        optional("started_at", TIME, "The earliest time that a profile recorded, in UTC."),
        Column("problems", INT64, "Errors and warnings in `problems`."),
    ],
    f"""
    SELECT run, sources, coalesce(profiles, 0) AS profiles, coalesce(timed_steps, 0) AS timed_steps,
        median_step_ns, started_at, coalesce(problems, 0) AS problems
    FROM (SELECT run, count(*) AS sources FROM sources GROUP BY run)
    LEFT JOIN (
        SELECT run, count(*) AS profiles, {STARTED_AT} AS started_at
        FROM unique_profiles GROUP BY run
    ) USING (run)
    LEFT JOIN (SELECT run, count(*) AS timed_steps FROM steps GROUP BY run) USING (run)
    LEFT JOIN (
        SELECT run, median(duration_ns)::BIGINT AS median_step_ns
        FROM measured_steps() WHERE NOT is_whole_capture GROUP BY run
    ) USING (run)
    LEFT JOIN (SELECT run, count(*) AS problems FROM problems WHERE severity <> 'note' GROUP BY run) USING (run)
    """,
)
