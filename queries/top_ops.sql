-- The ops that cost each run the most time.
-- Kinds overlap in time: a GPU op has a row for its launch and one for its kernels.
-- param limit = 20: Rows for each run.
-- param kind = NULL: Only this kind of work: host, input, kernel, copy or transfer.
-- steps: the whole capture
-- column run: Name of the run.
-- column name: Name of the op.
-- column op_type: Kind of op, such as MatMul.
-- column kind: Kind of work.
-- column executions: How often it ran. For GPU work, how many kernels or copies it launched.
-- column self_ns: Time outside nested ops, summed over all steps.
-- column mean_ns: That time for one execution.
-- column max_ns: The longest execution's.
-- column share: Part of the run's time of this kind.
-- empty: These runs have no op timings. {OP_TIMINGS}
WITH by_op AS (
    SELECT run, name, op_type, kind, count(*) AS executions, sum(self_ns)::BIGINT AS self_ns,
        count(self_ns) AS timed, max(self_ns) AS max_ns
    FROM chosen_ops($warmup::BIGINT, $step_kind)
    WHERE $kind::VARCHAR IS NULL OR kind = $kind
    GROUP BY ALL
), totals AS (
    -- Ranking every op of a large lake is slow, and an op below the last of the top can be left out beforehand.
    -- max(x, n) lists the n largest. DuckDB bounds n, so with a limit above 100,000 nothing is left out.
    SELECT run, kind, sum(self_ns) AS total_ns, count(self_ns) AS ops,
        max(self_ns, least(greatest($limit::BIGINT, 1), 100_000))[-1] AS lowest_ns
    FROM by_op
    GROUP BY ALL
)
SELECT run, name, op_type, kind, executions, self_ns, (self_ns / nullif(timed, 0))::BIGINT AS mean_ns, max_ns,
    self_ns / nullif(total_ns, 0) AS share
FROM by_op JOIN totals USING (run, kind)
WHERE self_ns >= lowest_ns OR ops < $limit::BIGINT OR $limit::BIGINT > 100_000
QUALIFY row_number() OVER (PARTITION BY run ORDER BY self_ns DESC, name, kind, op_type) <= $limit::BIGINT
ORDER BY run, self_ns DESC, name, kind, op_type;
