-- The time of each layer in one training step, by phase.
-- Times are means over the measured steps, summed over the devices and threads of one host. A trace with no steps
-- counts as one. The input pipeline and a TPU's waiting are left out. Each op counts in one row, so the rows add up.
-- param depth = NULL: How many levels of a layer's name to keep. By default, as many as it takes to split every layer
--   that has over a third of the time, unless that is one of three or more numbered blocks.
-- param fold = 'false': With true, layers whose names differ only in their numbers share a row, such as `Block*/Dense*`.
-- param under = NULL: Only this layer and those beneath it.
-- param kind = NULL: Only this kind of work. By default it is kernel if the run has any, and else host.
-- param limit = 30: Rows for each run.
-- steps: measured
-- column run: Name of the run.
-- column layer: The layer, with all beneath it. Null for the ops outside any, such as those of most optimizers.
-- column forward_ns: Time of its forward pass.
-- column backward_ns: Time of its gradients, and of what is computed again for them.
-- column optimizer_ns: Time of its updates.
-- column other_ns: Time of ops whose phase is unknown, such as a metric's or a copy that the compiler added.
-- column total_ns: The sum of those four.
-- column share: That as a part of all rows of the run, before `under` and `limit`.
-- column flops: Floating-point operations in a step.
-- column bytes_accessed: Bytes read and written in a step.
-- column priced_share: The part of `total_ns` whose ops those two count.
-- column pooled_ns: On a CPU, the part of `total_ns` in which XLA's thread pool worked on after an op's event.
-- column kind: Kind of work.
-- column steps: Steps that the means are of, counted once for each host.
-- without layer: No op has a layer. Flax NNX and plain JAX open no scopes, so use the query source_lines, or wrap each
--   layer in jax.named_scope(). In TensorFlow, an op has scopes only inside a tf.function.
-- empty: These runs have no op timings in their steps. {OP_TIMINGS}
WITH thresholds AS (
    SELECT
        1 / 3 AS max_share,  -- a layer with more of the time is shown in its parts
        3 AS min_blocks  -- this many numbered layers are worth comparing whole
), by_op AS (
    -- Of the kernels of one execution only one has the flops, but all of them are priced. Any other row is an execution.
    SELECT run, steps, kind, layer, phase, if(kind = 'kernel', name, NULL) AS name,
        if(kind = 'kernel', hlo_op, NULL) AS hlo_op, kind <> 'kernel' AND flops IS NULL AS lacks_price,
        sum(time_ns) AS time_ns, sum(pooled_ns) AS pooled_ns, sum(flops) AS flops, sum(bytes_accessed) AS bytes_accessed
    FROM op_times($warmup::BIGINT, $step_kind)
    WHERE if($kind::VARCHAR IS NULL, is_cost, kind = $kind AND role NOT IN ('input', 'waiting'))
    GROUP BY ALL
), by_layer AS MATERIALIZED (
    SELECT run, steps, kind, layer, phase, sum(time_ns) AS time_ns, sum(pooled_ns) AS pooled_ns, sum(flops) AS flops,
        sum(bytes_accessed) AS bytes_accessed, sum(time_ns) FILTER (flops IS NOT NULL) AS priced_ns,
        sum(sum(time_ns)) OVER (PARTITION BY run, kind) AS run_ns,
        string_split(layer, '/') AS path,
        string_split(regexp_replace(layer, '_?(\d+|\*)(/|$)', '\2', 'g'), '/') AS family
    FROM by_op
    GROUP BY run, steps, kind, layer, phase
    QUALIFY $under::VARCHAR IS NULL OR starts_with(layer || '/', rtrim($under, '/') || '/')
), at_each_depth AS (
    SELECT run, depth, if($fold::BOOLEAN, family, path)[:depth] AS shown, any_value(family[:depth]) AS blocks,
        sum(time_ns) AS time_ns, bool_or(len(path) > depth) AS has_parts
    FROM (
        SELECT *, unnest(range(1, max_depth + 1)) AS depth
        FROM (SELECT *, max(len(path)) OVER (PARTITION BY run) AS max_depth FROM by_layer WHERE layer IS NOT NULL)
    )
    GROUP BY ALL
), judged AS (
    SELECT run, depth,
        has_parts AND time_ns > max_share * sum(time_ns) OVER (PARTITION BY run, depth)
            AND count(*) OVER (PARTITION BY run, depth, blocks) < min_blocks AS is_too_coarse
    FROM at_each_depth, thresholds
), useful_depths AS (
    SELECT run, min(depth) AS useful_depth
    FROM (SELECT run, depth FROM judged GROUP BY ALL HAVING bool_or(is_too_coarse) IS NOT true)
    GROUP BY run
), cut AS (
    SELECT * REPLACE (
        path[:greatest(coalesce($depth::INTEGER, useful_depth), 1)] AS path,
        family[:greatest(coalesce($depth::INTEGER, useful_depth), 1)] AS family
    )
    FROM by_layer LEFT JOIN useful_depths USING (run)
), totals AS (
    SELECT run, steps, kind, list(DISTINCT path) AS paths, any_value(family) AS unnumbered,
        sum(time_ns) FILTER (phase = 'forward') AS forward_ns, sum(time_ns) FILTER (phase = 'backward') AS backward_ns,
        sum(time_ns) FILTER (phase = 'optimizer') AS optimizer_ns, sum(time_ns) FILTER (phase IS NULL) AS other_ns,
        sum(time_ns) AS total_ns, any_value(run_ns) AS run_ns, sum(flops) AS flops,
        sum(bytes_accessed) AS bytes_accessed, sum(priced_ns) AS priced_ns, sum(pooled_ns) AS pooled_ns
    FROM cut
    GROUP BY run, steps, kind, if($fold::BOOLEAN, family, path)
), named AS (
    -- A level keeps its name if all of the row's layers agree in it.
    SELECT *, array_to_string(list_transform(unnumbered, lambda scope, level: if(
        len(list_distinct(list_transform(paths, lambda path: path[level]))) = 1, paths[1][level], scope || '*'
    )), '/') AS layer
    FROM totals
)
SELECT run, layer, (forward_ns / steps)::BIGINT AS forward_ns, (backward_ns / steps)::BIGINT AS backward_ns,
    (optimizer_ns / steps)::BIGINT AS optimizer_ns, (other_ns / steps)::BIGINT AS other_ns,
    (total_ns / steps)::BIGINT AS total_ns, total_ns / nullif(run_ns, 0) AS share, flops / steps AS flops,
    (bytes_accessed / steps)::BIGINT AS bytes_accessed, coalesce(priced_ns, 0) / nullif(total_ns, 0) AS priced_share,
    (pooled_ns / steps)::BIGINT AS pooled_ns, kind, steps
FROM named
QUALIFY row_number() OVER (PARTITION BY run ORDER BY named.total_ns DESC, layer) <= $limit::BIGINT
ORDER BY run, named.total_ns DESC, layer;
