-- Memory in use over time, for each allocator.
-- For StepStats it is replayed from one step's allocation records, so it leaves out what was allocated before the
-- step, such as weights. A trace gives the allocator's own total, over the whole capture.
-- param step = NULL: Only this step. By default, the step of each run with the highest peak of any allocator.
-- param profiles = 1: How many steps or captures of each run.
-- steps: the whole capture
-- column run: Name of the run.
-- column step: Training step.
-- column host: The process or machine.
-- column allocator_name: The allocator.
-- column offset_ns: Time since the step or capture began.
-- column in_use_bytes: Memory in use from then on.
-- column change_bytes: Allocated less freed at that instant.
-- column includes_earlier: Whether `in_use_bytes` includes what was allocated before the step or capture.
-- column profile_id: The step or capture.
-- empty: These runs have no allocation records for such a step. {ALLOCATIONS}
WITH highest AS (
    SELECT profile_id, max(peak_bytes) AS bytes FROM allocator_peaks
    WHERE peak_bytes IS NOT NULL AND ($step::BIGINT IS NULL OR step = $step::BIGINT) GROUP BY ALL
    UNION ALL
    SELECT profile_id, max(bytes_allocated + coalesce(bytes_reserved, 0)) FROM trace_allocations
    WHERE $step::BIGINT IS NULL OR step = $step::BIGINT GROUP BY ALL
), chosen AS (
    SELECT profile_id, start_ns AS origin_ns, clock FROM highest JOIN measured_profiles($warmup::BIGINT, $step_kind) USING (profile_id)
    QUALIFY row_number() OVER (PARTITION BY run ORDER BY bytes DESC, start_ns DESC, profile_id) <= $profiles::BIGINT
), allocators AS MATERIALIZED (
    -- A number for each allocator of a process keeps the many records narrow.
    SELECT *, dense_rank() OVER (ORDER BY profile_id, host, allocator_name) AS series
    FROM (
        SELECT DISTINCT run, step, profile_id, device, allocator_name
        FROM node_memory SEMI JOIN chosen USING (profile_id)
    )
    JOIN (SELECT DISTINCT profile_id, device, host FROM node_stats SEMI JOIN chosen USING (profile_id))
        USING (profile_id, device)
), netted AS (
    -- Records of one microsecond have no order.
    SELECT series, alloc_micros, sum(alloc_bytes)::BIGINT AS change_bytes,
        sum(sum(alloc_bytes)::BIGINT) OVER (PARTITION BY series ORDER BY alloc_micros ROWS UNBOUNDED PRECEDING) AS bytes
    FROM allocations JOIN allocators USING (profile_id, device, allocator_name)
    GROUP BY series, alloc_micros
)
SELECT run, step, host, allocator_name,
    -- A time outside the years 1973 to 2096 is no time of day.
    CASE WHEN clock = 'epoch' AND alloc_micros BETWEEN 1e14 AND 4e15 THEN alloc_micros * 1000 - origin_ns END
        AS offset_ns,
    bytes::BIGINT AS in_use_bytes, change_bytes, false AS includes_earlier, profile_id
FROM netted
JOIN (SELECT DISTINCT series, run, step, profile_id, host, allocator_name FROM allocators) USING (series)
JOIN chosen USING (profile_id)
UNION ALL
SELECT run, step, host, allocator_name, start_ns - origin_ns, bytes_allocated + coalesce(bytes_reserved, 0),
    CASE WHEN is_free THEN -allocation_bytes ELSE allocation_bytes END, true, profile_id
FROM trace_allocations JOIN chosen USING (profile_id)
WHERE $step::BIGINT IS NULL OR step = $step::BIGINT
ORDER BY run, profile_id, host, allocator_name, offset_ns;
