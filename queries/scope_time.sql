-- Time by name scope: the parts of an op's name before its last slash.
-- Each op counts in exactly one row, so the rows of a kind add up.
-- param depth = 1: How many levels of the scope to keep.
-- param limit = 20: Rows for each run.
-- param kind = NULL: Only this kind of work: host, input, kernel, copy or transfer.
-- steps: the whole capture
-- column run: Name of the run.
-- column scope: The scope, or (none) for ops outside any.
-- column kind: Kind of work.
-- column ops: Distinct ops in it.
-- column executions: How often they ran.
-- column self_ns: Time outside nested ops, summed over all steps.
-- column share: Part of the run's time of this kind.
-- empty: These runs have no op timings. {OP_TIMINGS}
WITH by_op AS (
    SELECT run, name, kind, count(*) AS executions, sum(self_ns) AS self_ns
    FROM chosen_ops($warmup::BIGINT, $step_kind)
    WHERE $kind::VARCHAR IS NULL OR kind = $kind
    GROUP BY ALL
), scoped AS (
    SELECT *, string_split(name, '/')[:-2] AS levels FROM by_op  -- all parts of the name but the last
)
SELECT run, coalesce(nullif(array_to_string(levels[:$depth::INTEGER], '/'), ''), '(none)') AS scope,
    kind, count(*) AS ops, sum(executions)::BIGINT AS executions, sum(self_ns)::BIGINT AS self_ns,
    CASE WHEN sum(sum(self_ns)) OVER (PARTITION BY run, kind) > 0
        THEN sum(self_ns) / sum(sum(self_ns)) OVER (PARTITION BY run, kind) END AS share
FROM scoped
GROUP BY run, scope, kind
QUALIFY row_number() OVER (PARTITION BY run ORDER BY sum(self_ns) DESC, scope, kind) <= $limit::BIGINT
ORDER BY run, self_ns DESC, scope, kind;
