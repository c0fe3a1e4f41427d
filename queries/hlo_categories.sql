-- The time of XLA's HLO ops, by category.
-- A fusion has the category of the instruction that does the most work in it.
-- steps: the whole capture
-- column run: Name of the run.
-- column kind: kernel or copy on an accelerator; host on a CPU, or for the time spent launching.
-- column category: attention, collective, convolution, matmul or waiting; else the trace's own category, or the opcode.
-- column instructions: Distinct HLO instructions.
-- column executions: How often they ran. On a GPU, how many kernels or copies they launched.
-- column self_ns: Time outside nested ops, summed over all steps and devices.
-- column share: Part of the run's HLO time of this kind.
-- column flops: Floating-point operations. An op that encloses others is left out.
-- column accessed_bytes: Bytes read and written, likewise. An asynchronous copy has them at its start.
-- column priced_share: The part of `self_ns` whose ops those two count.
-- column pooled_ns: On a CPU, further time in which XLA's thread pool worked for these ops. `self_ns` lacks it.
-- empty: These runs have no HLO ops. {HLO_OPS}
WITH hlo_ops AS (
    -- An older reader priced no op, but kept a TPU's own stats, which both halves of an asynchronous op state.
    SELECT *, plane LIKE '/device:TPU%' AND op_self_ps = coalesce(device_duration_ps, duration_ps)
        AND NOT regexp_matches(coalesce(category, ''), '-done$|^custom-call$') AS has_usable_stats
    FROM trace_events SEMI JOIN unique_profiles USING (profile_id)
    WHERE kind IS NOT NULL AND hlo_op IS NOT NULL AND (
        ($warmup::BIGINT IS NULL AND $step_kind::VARCHAR IS NULL)
        OR hash(profile_id, step) IN (SELECT step_id FROM measured_steps($warmup::BIGINT, $step_kind))
    )
), by_instruction AS (
    SELECT run, kind, category, program_id, hlo_module, hlo_op, count(*) AS executions, sum(op_self_ps) AS self_ps,
        sum(coalesce(op_flops, if(has_usable_stats, flops, NULL))) AS flops,
        sum(coalesce(op_bytes_accessed, if(has_usable_stats, bytes_accessed, NULL))) AS accessed_bytes,
        sum(op_pooled_ps) AS pooled_ps
    FROM hlo_ops
    GROUP BY ALL
)
SELECT run, kind, category, count(*) AS instructions, sum(executions)::BIGINT AS executions,
    (sum(self_ps) / 1000)::BIGINT AS self_ns,
    CASE WHEN sum(sum(self_ps)) OVER same_kind > 0 THEN sum(self_ps) / sum(sum(self_ps)) OVER same_kind END AS share,
    sum(flops)::DOUBLE AS flops, sum(accessed_bytes)::BIGINT AS accessed_bytes,
    coalesce(sum(self_ps) FILTER (flops IS NOT NULL), 0) / nullif(sum(self_ps), 0) AS priced_share,
    (sum(pooled_ps) / 1000)::BIGINT AS pooled_ns
FROM by_instruction
GROUP BY run, kind, category
WINDOW same_kind AS (PARTITION BY run, kind)
ORDER BY run, kind DESC, self_ns DESC, category;
