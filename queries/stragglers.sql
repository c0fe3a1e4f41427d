-- The devices and hosts that finish a step later than their peers.
-- Accelerators are compared with each other, and so are SparseCores, CPU devices and hosts. Collectives make all end
-- together, so a device's end is that of its last other op, less the time that it has waited in those before it.
-- Across machines, an offset between their clocks looks like lateness; `work_ns` does not depend on it.
-- steps: measured
-- column run: Name of the run.
-- column host: The process or machine.
-- column device: The device.
-- column kind: `kernel` for an accelerator, and else `host`.
-- column steps: Steps in which it had a peer. A trace that has no steps counts as one.
-- column last_share: Part of those in which it was the last to finish.
-- column late_ns: Median time from the first peer's end to its own.
-- column max_late_ns: The longest such time.
-- column work_ns: Median time of its ops in a step, without collectives and a TPU's waiting.
-- column collective_ns: Median time in collectives, which includes waiting for the others.
-- empty: These runs have no step with two devices of one kind on one clock. {SEVERAL_DEVICES}
WITH rounds AS (
    SELECT run, profile_id, step_id, coalesce(peer_id, step_id) AS peer_id
    FROM measured_steps($warmup::BIGINT, $step_kind) LEFT JOIN peer_steps USING (step_id)
), ends AS (
    SELECT step_id, host, device, kind, clock,
        max(start_ns + duration_ns) FILTER (role <> 'collective') AS last_end_ns,
        sum(time_ns) FILTER (role NOT IN ('collective', 'waiting')) AS work_ns,
        sum(time_ns) FILTER (role = 'collective') AS collective_ns,
        list({'start': start_ns, 'ns': self_ns}) FILTER (role = 'collective') AS collectives
    FROM op_times($warmup::BIGINT, $step_kind)
    WHERE kind IN ('host', 'kernel')
    GROUP BY ALL
), arrivals AS (
    -- The hosts of one step are one StepStats, but a trace each. Two traces need a clock in common.
    SELECT run, ends.* EXCLUDE (collectives), peer_id, if(clock = 'epoch', NULL, profile_id) AS only_within_profile,
        regexp_extract(device, 'SparseCore|^/host:CPU:') AS sort,
        coalesce(list_sum([one.ns FOR one IN collectives IF one.start + one.ns <= last_end_ns]), 0) AS held_ns
    FROM ends JOIN rounds USING (step_id)
    WHERE last_end_ns IS NOT NULL
    -- A device that ran kernels is judged by those, and not by their launches.
    QUALIFY kind = 'kernel' OR NOT bool_or(kind = 'kernel') OVER (PARTITION BY step_id, host, device)
), compared AS (
    SELECT *, (last_end_ns - held_ns - min(last_end_ns - held_ns) OVER peers)::BIGINT AS late_ns,
        last_end_ns - held_ns = max(last_end_ns - held_ns) OVER peers AND late_ns > 0 AS is_last
    FROM arrivals
    WINDOW peers AS (PARTITION BY peer_id, only_within_profile, kind, sort, clock)
    QUALIFY count(DISTINCT (host, device)) OVER peers > 1
)
SELECT run, host, device, kind, count(*) AS steps, avg(is_last::INTEGER) AS last_share,
    median(late_ns)::BIGINT AS late_ns, max(late_ns) AS max_late_ns, median(work_ns)::BIGINT AS work_ns,
    median(collective_ns)::BIGINT AS collective_ns
FROM compared
GROUP BY run, host, device, kind
ORDER BY run, kind DESC, late_ns DESC, host, device;
