-- How near each op or layer comes to what its device can do, and how much time there is to win.
-- The first row of a run is its whole step, with idle time. The others are ranked by the time to win. Work and time are
-- summed over the measured steps and over devices, so rates and peaks are those of one device. Collectives and the
-- halves of asynchronous ops count as not priced, since neither ceiling limits them.
-- param by = 'op': What a row is: op, layer or line (of the user's source).
-- param depth = NULL: With by=layer, how many levels of a layer's name to keep. By default, all.
-- param peak_flops = NULL: One device's flops a second, such as 312e12, in place of the trace's. A CPU has none.
-- param peak_bandwidth = NULL: Its memory's bytes a second, such as 2e12, likewise.
-- param kind = NULL: Only this kind of work. By default it is kernel if the run has any, and else host.
-- param limit = 20: Rows for each run, besides the step's.
-- steps: measured
-- column run: Name of the run.
-- column level: `step`, or the value of `by`.
-- column name: The op, the layer or `file:line`. Null for the ops that have no layer or line.
-- column duration_ns: Its time, as in `op_times`. For the step, the steps' wall time on every device.
-- column priced_share: The part of its ops' time that is priced. An op's or layer's rates are of that part.
-- column flops: Floating-point operations.
-- column bytes_accessed: Bytes read and written, as the shapes imply. On a TPU, those of HBM where the trace tells.
-- column flops_per_second: The rate achieved.
-- column bytes_per_second: The bandwidth achieved.
-- column intensity: Flops for each byte.
-- column bound_by: The nearer ceiling, `compute` or `memory`, however far away it is.
-- column efficiency: The rate as a part of that ceiling. A cache can lift it above 1. Null unless both peaks are known.
-- column time_to_win_ns: The time above what the ceiling allows. For the step, that of ops not priced is left out.
-- column flops_share: The flop rate as a part of its peak. For the step, this is the hardware's flops utilization.
-- column bandwidth_share: The bandwidth as a part of its peak.
-- column kind: Kind of work.
-- column steps: Steps that the sums are of, counted once for each host.
-- without flops: No op could be priced. It takes XLA's programs in an .xplane.pb file, or the shapes in a RunMetadata
--   or in a trace of host_tracer_level=3. For Keras on TensorFlow, compile with jit_compile=True.
-- without efficiency: The device's peaks are not known. To get efficiencies, give the parameters peak_flops and
--   peak_bandwidth.
-- empty: These runs have no op timings. {OP_TIMINGS}
WITH by_op AS (
    -- Of the kernels of one execution only one has the flops, but on the host each row is an execution.
    SELECT run, kind, host, device, name, layer, source_file, source_line, hlo_op, program_id,
        kind = 'host' AND flops IS NULL AS lacks_price, sum(time_ns) AS duration_ns, sum(flops)::DOUBLE AS flops,
        sum(bytes_accessed)::DOUBLE AS bytes, max(compute_type) AS compute_type,
        bool_or(role = 'collective' OR suffix(category, '-start') OR suffix(category, '-done')) AS has_other_limit
    FROM op_times($warmup::BIGINT, $step_kind)
    WHERE if($kind::VARCHAR IS NULL, is_cost, kind = $kind AND role NOT IN ('input', 'waiting'))
    GROUP BY ALL
), tpu_stats AS (
    -- A TPU scales an op's flops by its precision, so that they compare with its one peak.
    SELECT run, program_id, hlo_op, sum(flops) / nullif(sum(op_flops), 0) AS precision_factor,
        sum(hbm_bytes) / nullif(sum(op_bytes_accessed), 0) AS hbm_share
    FROM trace_events
    WHERE device_duration_ps IS NOT NULL AND op_flops IS NOT NULL
    GROUP BY ALL
), judged AS (
    SELECT *, device NOT LIKE '%SparseCore%' AS is_in_step,  -- which only serves its TensorCore
        flops IS NOT NULL AND bytes IS NOT NULL AND has_other_limit IS NOT true
            AND NOT regexp_matches(coalesce(hlo_op, ''), '-(start|update|done)(\.|$)') AS is_priced,
        -- What is no matrix op runs on the plain units. TensorFlow rounds f32 to tf32 unless it is told not to.
        CASE WHEN compute_type IS NULL THEN 'f32' WHEN compute_type = 'f32' AND hlo_op IS NULL THEN 'tf32'
            ELSE compute_type END AS peak_type
    FROM by_op
), floors AS MATERIALIZED (
    SELECT judged.run, kind, host, judged.device, is_in_step, is_priced, duration_ns,
        CASE $by::VARCHAR
            WHEN 'op' THEN name
            WHEN 'layer' THEN array_to_string(string_split(layer, '/')[:coalesce($depth::INTEGER, -1)], '/')
            WHEN 'line' THEN source_file || ':' || source_line
            ELSE error('by must be op, layer or line')
        END AS label,
        if(is_priced, flops, NULL) AS priced_flops,
        if(is_priced, bytes * coalesce(hbm_share, 1), NULL) AS priced_bytes,
        if(priced_flops = 0, 0, 1e9 * priced_flops * coalesce(nullif(precision_factor, 0), 1)
            / coalesce(given_flops, peak_flops_per_second)) AS compute_ns,
        1e9 * priced_bytes / coalesce(given_bandwidth, peak_bytes_per_second) AS memory_ns
    FROM judged
    LEFT JOIN tpu_stats USING (run, program_id, hlo_op)
    LEFT JOIN device_peaks p ON p.run = judged.run AND p.device = judged.device AND p.compute_type = peak_type
    CROSS JOIN (
        SELECT if($peak_flops::DOUBLE <= 0, error('peak_flops must be above 0'), $peak_flops::DOUBLE) AS given_flops,
            if($peak_bandwidth::DOUBLE <= 0, error('peak_bandwidth must be above 0'), $peak_bandwidth::DOUBLE)
                AS given_bandwidth
    )
), step_wall_times AS (
    SELECT run, steps, wall_ns * coalesce(devices, 1) AS wall_ns
    FROM (
        SELECT run, steps, sum(duration_ns) / greatest(count(DISTINCT host), 1) AS wall_ns
        FROM measured_steps($warmup::BIGINT, $step_kind) GROUP BY run, steps
    )
    LEFT JOIN (
        SELECT run, nullif(count(DISTINCT (host, device)) FILTER (is_priced), 0) AS devices
        FROM floors WHERE is_in_step GROUP BY run
    ) USING (run)
), totals AS (
    SELECT run, kind, level, if(level = 'step', '(step)', label) AS name, sum(duration_ns) AS ops_ns,
        coalesce(sum(duration_ns) FILTER (is_priced), 0) AS priced_ns,
        sum(priced_flops) AS flops, sum(priced_bytes) AS bytes,
        CASE WHEN count(compute_ns) = count(priced_flops) THEN sum(compute_ns) END AS compute_ns,
        CASE WHEN count(memory_ns) = count(priced_bytes) THEN sum(memory_ns) END AS memory_ns
    FROM (SELECT *, $by::VARCHAR AS level FROM floors UNION ALL SELECT *, 'step' FROM floors WHERE is_in_step)
    GROUP BY run, kind, level, name
), timed AS (
    SELECT *, nullif(if(level = 'step', wall_ns, priced_ns), 0) AS rated_ns,
        CASE WHEN compute_ns + memory_ns IS NOT NULL THEN greatest(compute_ns, memory_ns) END AS floor_ns,
        if(level = 'step', wall_ns - (ops_ns - priced_ns), priced_ns) - floor_ns AS above_floor_ns
    FROM totals LEFT JOIN step_wall_times USING (run)
)
SELECT run, level, name, if(level = 'step', wall_ns, ops_ns)::BIGINT AS duration_ns,
    priced_ns / nullif(ops_ns, 0) AS priced_share, flops, bytes::BIGINT AS bytes_accessed,
    1e9 * flops / rated_ns AS flops_per_second, 1e9 * bytes / rated_ns AS bytes_per_second,
    flops / nullif(bytes, 0) AS intensity,
    CASE WHEN floor_ns > 0 THEN if(compute_ns > memory_ns, 'compute', 'memory') END AS bound_by,
    floor_ns / rated_ns AS efficiency, if(above_floor_ns < 0, 0, above_floor_ns)::BIGINT AS time_to_win_ns,
    compute_ns / rated_ns AS flops_share, memory_ns / rated_ns AS bandwidth_share, kind, steps
FROM timed
QUALIFY level = 'step'
    OR row_number() OVER (PARTITION BY run, level ORDER BY time_to_win_ns DESC, ops_ns DESC, name) <= $limit::BIGINT
ORDER BY run, level <> 'step', time_to_win_ns DESC, ops_ns DESC, name;
