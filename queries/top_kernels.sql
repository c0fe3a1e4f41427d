-- The GPU kernels and TPU ops that cost each run the most time.
-- param limit = 20: Rows for each run.
-- steps: the whole capture
-- column run: Name of the run.
-- column kernel_name: The kernel. Where an old tracer does not name it, the op that launched it.
-- column op_type: The type of op for which it spent the most time.
-- column ops: Distinct ops that launched it.
-- column executions: How often it ran, on all devices.
-- column self_ns: Time outside nested ops, summed over all steps and devices.
-- column mean_ns: That time for one execution.
-- column max_ns: The longest execution's.
-- column share: Part of the run's kernel time.
-- empty: These runs have no GPU or TPU work. {DEVICE_WORK}
WITH by_op AS (
    SELECT run, coalesce(kernel_name, name) AS kernel_name, name, op_type, count(*) AS executions,
        count(self_ns) AS timed, sum(self_ns) AS self_ns, max(self_ns) AS max_ns
    FROM chosen_ops($warmup::BIGINT, $step_kind)
    WHERE kind = 'kernel'
    GROUP BY ALL
)
SELECT run, kernel_name, max_by(op_type, (self_ns, op_type)) AS op_type, count(DISTINCT name) AS ops,
    sum(executions)::BIGINT AS executions, sum(self_ns)::BIGINT AS self_ns,
    (sum(self_ns) / nullif(sum(timed), 0))::BIGINT AS mean_ns, max(max_ns) AS max_ns,
    CASE WHEN sum(sum(self_ns)) OVER (PARTITION BY run) > 0
        THEN sum(self_ns) / sum(sum(self_ns)) OVER (PARTITION BY run) END AS share
FROM by_op
GROUP BY run, kernel_name
QUALIFY row_number() OVER (PARTITION BY run ORDER BY sum(self_ns) DESC, kernel_name) <= $limit::BIGINT
ORDER BY run, self_ns DESC, kernel_name;
