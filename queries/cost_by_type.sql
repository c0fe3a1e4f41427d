-- The cost model of each run, summed by op type.
-- Each node counts once, with its highest cost. The view node_costs says where its type comes from.
-- A measured cost is the maximum over all sampled steps, so it can be that of warm-up. The usual time stands beside it.
-- column run: Name of the run.
-- column op_type: Kind of op, such as MatMul. Null for the nodes whose type the run does not tell.
-- column compute_cost: The sum of its nodes' costs, in microseconds.
-- column share: Part of the sum of all costs in the run.
-- column nodes: How many nodes have the type.
-- column measured_ns: The sum of its nodes' median times. Null if the run has no timings of them.
-- empty: These runs have no cost graph. {COST_GRAPH}
SELECT run, op_type, sum(compute_cost) AS compute_cost,
    sum(compute_cost) / nullif(sum(sum(compute_cost)) OVER (PARTITION BY run), 0) AS share, count(*) AS nodes,
    sum(measured_ns) AS measured_ns
FROM measured_costs
GROUP BY run, op_type
ORDER BY run, compute_cost DESC, op_type;
