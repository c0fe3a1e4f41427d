-- Each timed step's wall time, and the work in it.
-- Ops overlap, so the work can be more than the wall time.
-- steps: the whole capture
-- column run: Name of the run.
-- column step: Training step, where one is known.
-- column host: For a trace, the machine or process.
-- column duration_ns: Wall time of the step.
-- column executions: Rows that it has in ops.
-- column host_ns: Self time of ops on CPU threads.
-- column kernel_ns: Self time of GPU and TPU work; null if none was recorded.
-- column copy_ns: Time of GPU copies; null if none was recorded.
-- column profile_id: The capture, which tells apart steps that have the same number or none.
-- column is_inferred: Whether the trace marks no steps, and this is a turn of the loop in it.
-- column is_main: False for a step of another kind, such as evaluation.
-- column step_kind: Its kind, as in the query step_kinds.
-- empty: These runs have no timed steps. {TIMED_STEPS}
WITH work AS (
    SELECT step_id,
        count(*) AS executions,
        sum(self_ns) FILTER (kind = 'host')::BIGINT AS host_ns,
        sum(self_ns) FILTER (kind = 'kernel')::BIGINT AS kernel_ns,
        sum(self_ns) FILTER (kind = 'copy')::BIGINT AS copy_ns
    FROM step_ops
    GROUP BY ALL
)
SELECT run, step, host, duration_ns, coalesce(executions, 0) AS executions, host_ns, kernel_ns, copy_ns, profile_id,
    is_inferred, is_main, step_kind
FROM measured_steps($warmup::BIGINT, $step_kind) LEFT JOIN work USING (step_id)
WHERE NOT is_whole_capture
ORDER BY run, step, host, start_ns, profile_id;
