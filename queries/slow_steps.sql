-- Steps that took far longer than is usual in their run, with the ops or compiles that explain them.
-- A step is an outlier if it is `ratio` times the median and 3.5 robust standard deviations above it. A run needs
-- 5 steps after its warm-up. An op's usual time is its mean over the 5 steps nearest to the median.
-- param ratio = 1.25: The least multiple of the median that counts.
-- param limit = 5: Steps for each run, slowest first.
-- param ops = 3: Ops for each step.
-- steps: measured
-- column run: Name of the run.
-- column step: Training step.
-- column host: For a trace, the machine or process.
-- column duration_ns: The step's wall time.
-- column median_ns: The run's median.
-- column ratio: The one over the other.
-- column rank: 1 is the op that grew the most. Null if no large op grew, as when the time went between ops.
-- column name: Name of the op, or `compile of` or `recompile of` a function, which includes tracing it.
-- column kind: Kind of work, or `compile`.
-- column self_ns: Its time in this step.
-- column usual_ns: Its time in a usual step.
-- column excess_share: Its extra time over the step's. Ops overlap, so shares can add up to more than 1.
-- column profile_id: The step or capture.
-- empty: No step is an outlier. A run needs at least 5 timed steps after its warm-up. {TIMED_STEPS}
WITH thresholds AS (
    SELECT
        5 AS min_steps,  -- fewer give no usable median
        3.5 AS min_deviations,  -- the usual bar for a modified z-score
        1.4826 AS deviations_per_mad,  -- for normal noise, the standard deviation over the median absolute one
        5 AS usual_steps,  -- whose mean is an op's usual time
        0.01 AS min_op_share  -- of the step's extra time; an op that took less explains nothing, and most are such
), judged AS (
    -- A series is the steps of one kind, run and host.
    SELECT run, profile_id, step, step_id, host, start_ns, duration_ns,
        dense_rank() OVER (ORDER BY run, host, step_kind) AS series,
        median(duration_ns) OVER peers AS median_ns,
        count(*) OVER peers >= min_steps
            AND duration_ns >= median_ns * $ratio::DOUBLE
            AND duration_ns > median_ns + min_deviations * deviations_per_mad * mad(duration_ns::DOUBLE) OVER peers
            AS is_slow
    FROM measured_steps($warmup::BIGINT, $step_kind), thresholds
    WHERE duration_ns IS NOT NULL AND NOT is_whole_capture
    WINDOW peers AS (PARTITION BY run, host, step_kind)
), slow AS (
    SELECT *, row_number() OVER (PARTITION BY run ORDER BY duration_ns DESC, step, profile_id) AS slowness_rank
    FROM judged
    WHERE is_slow
    QUALIFY slowness_rank <= $limit::BIGINT
), usual AS (
    SELECT series, profile_id, step_id, least(count(*) OVER (PARTITION BY series), usual_steps) AS steps
    FROM judged SEMI JOIN slow USING (series), thresholds
    WHERE NOT is_slow
    QUALIFY row_number() OVER (PARTITION BY series ORDER BY abs(duration_ns - median_ns), step, profile_id)
        <= usual_steps
), compiles AS (
    -- Where the host runs ahead of the device, only the part of a compile that lies in the step held it up.
    SELECT profile_id, step_id, parent_index AS op_index, c.start_ns + tracing_ns + c.duration_ns AS compiled_at_ns,
        if(is_recompile, 'recompile', 'compile') || coalesce(' of ' || function, '') AS name,
        greatest(c.start_ns, judged.start_ns) AS compiling_from_ns,
        greatest(compiled_at_ns - compiling_from_ns, 0) AS self_ns
    FROM trace_compiles c JOIN judged USING (profile_id, step)
), work AS NOT MATERIALIZED (
    SELECT profile_id, step_id, kind, name, self_ns FROM step_ops
    UNION ALL
    SELECT profile_id, step_id, 'compile', name, self_ns FROM compiles
    UNION ALL
    -- TensorFlow compiles inside the op that calls the program, which is not to be blamed as well.
    SELECT profile_id, step_id, kind, op_name, -greatest(compiled_at_ns - greatest(compiling_from_ns, start_ns), 0)
    FROM compiles JOIN (
        SELECT profile_id, event_index AS op_index, kind, op_name, start_ns FROM trace_events WHERE kind IS NOT NULL
    ) USING (profile_id, op_index)
), large_ops AS MATERIALIZED (
    -- The step_id alone would do, but the profile_id lets DuckDB skip the rows of other profiles.
    SELECT series, step_id, kind, name, sum(self_ns) AS self_ns
    FROM work JOIN slow USING (profile_id, step_id)
    GROUP BY series, step_id, kind, name
    HAVING sum(work.self_ns) >= (SELECT min_op_share FROM thresholds) * any_value(slow.duration_ns - median_ns)
), usual_ops AS (
    SELECT series, kind, name, sum(self_ns / steps) AS mean_ns
    FROM (FROM work WHERE name IN (SELECT name FROM large_ops)) JOIN usual USING (profile_id, step_id)
    GROUP BY ALL
), grown_ops AS (
    SELECT step_id, kind, name, self_ns, coalesce(mean_ns, 0) AS usual_ns,
        row_number() OVER (PARTITION BY step_id ORDER BY self_ns - usual_ns DESC, name, kind) AS rank
    FROM large_ops LEFT JOIN usual_ops USING (series, kind, name)
    WHERE self_ns > usual_ns + 0.5  -- by more than the rounding of the mean
    QUALIFY rank <= $ops::BIGINT
)
SELECT run, step, host, duration_ns, median_ns::BIGINT AS median_ns, duration_ns / nullif(median_ns, 0) AS ratio,
    rank, name, kind, self_ns::BIGINT AS self_ns, usual_ns::BIGINT AS usual_ns,
    (self_ns - usual_ns) / (duration_ns - median_ns) AS excess_share, profile_id
FROM slow LEFT JOIN grown_ops USING (step_id)
ORDER BY run, slowness_rank, rank;
