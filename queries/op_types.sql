-- The op types that cost each run the most time.
-- param limit = 20: Rows for each run.
-- param kind = NULL: Only this kind of work: host, input, kernel, copy or transfer.
-- steps: the whole capture
-- column run: Name of the run.
-- column op_type: Kind of op, such as MatMul; null where the profile does not say.
-- column kind: Kind of work.
-- column ops: Distinct ops of this type.
-- column executions: How often they ran.
-- column self_ns: Time outside nested ops, summed over all steps.
-- column mean_ns: That time for one execution.
-- column share: Part of the run's time of this kind.
-- empty: These runs have no op timings. {OP_TIMINGS}
WITH by_op AS (
    SELECT run, op_type, kind, name, count(*) AS executions, count(self_ns) AS timed, sum(self_ns) AS self_ns
    FROM chosen_ops($warmup::BIGINT, $step_kind)
    WHERE $kind::VARCHAR IS NULL OR kind = $kind
    GROUP BY ALL
), by_type AS (
    SELECT run, op_type, kind, count(*) AS ops, sum(executions)::BIGINT AS executions, sum(timed) AS timed,
        sum(self_ns)::BIGINT AS self_ns, sum(sum(self_ns)) OVER (PARTITION BY run, kind) AS total_ns
    FROM by_op
    GROUP BY run, op_type, kind
)
SELECT run, op_type, kind, ops, executions, self_ns, (self_ns / nullif(timed, 0))::BIGINT AS mean_ns,
    self_ns / nullif(total_ns, 0) AS share
FROM by_type
QUALIFY row_number() OVER (PARTITION BY run ORDER BY self_ns DESC, op_type, kind) <= $limit::BIGINT
ORDER BY run, self_ns DESC, op_type, kind;
