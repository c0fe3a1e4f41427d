-- The share of each step spent waiting for input, and the tf.data iterator or Grain stage at fault.
-- The wait is the time during which IteratorGetNext or its like was running, or the training thread was inside a Grain
-- stage. An iterator is charged its time less that of its inputs, and no more than the step or any iterator after it
-- waited. A Prefetch only waits and is charged nothing, and so is the Generator by which a distribution strategy reads
-- the user's pipeline. Grain does not trace the transformations of a MapDataset, so those are charged as `MapDataset`.
-- StepStats has no iterators; use input_bottleneck there. A trace that has no steps gets one row.
-- steps: the whole capture
-- column run: Name of the run.
-- column step: Training step.
-- column host: For a trace, the machine.
-- column duration_ns: The step's wall time.
-- column wait_ns: Time that it waited for input.
-- column wait_share: The one over the other.
-- column iterator: The iterator that is charged the most. Null if the step waited for under 1% of its time,
--   if no iterator explains a fifth of the wait, or if the pool was full and a parallel stage before it runs functions
--   too. Its own may then just have queued behind those; input_bottleneck tells them apart.
-- column iterator_ns: That charge. The branches of an interleave count as one.
-- column iterator_path: The iterator's path from the root of its pipeline. `#1` marks the second input of a Zip.
--   For Grain, the stage as it describes itself, which for a map has the function and its line.
-- column pool_busy_share: How full the threads were that run the pipeline's functions, if there are several.
-- column profile_id: The step or capture.
-- empty: These runs never take an element from a tf.data or Grain iterator. {ITERATOR_STEPS}
WITH thresholds AS (
    SELECT
        0.01 AS min_wait_share,  -- of the step; for a shorter wait no iterator is at fault
        0.2 AS min_explained_share,  -- of the wait; an iterator that is charged less does not explain it
        0.8 AS full_pool_share  -- of the pool's time; above it, functions queue behind one another
), asking AS MATERIALIZED (
    SELECT profile_id, step, start_ns, start_ns + duration_ns AS end_ns FROM input_waits
), spans AS MATERIALIZED (
    SELECT run, step, host, profile_id, step_id, start_ns AS span_start_ns, start_ns + duration_ns AS span_end_ns,
        duration_ns AS span_ns
    FROM measured_steps($warmup::BIGINT, $step_kind)
    WHERE profile_id IN (SELECT profile_id FROM asking)
), events AS (
    -- A pipeline's own threads belong to no step, so time places their events.
    SELECT *, 'wait' AS kind FROM asking
    UNION ALL BY NAME
    SELECT profile_id, start_ns, start_ns + (duration_ps + 500) // 1000 AS end_ns,
        if(starts_with(name, 'Iterator::'), 'iterator', 'grain') AS kind, op_name AS name,
        op_self_ps / nullif(duration_ps, 0) AS self_share,
        -- What Grain's prefetching stage does itself, on its threads or with none, is to read from its MapDataset.
        starts_with(name, 'Prefetch.') OR starts_with(name, 'PrefetchDatasetIterator.') AS reads_map_dataset
    FROM trace_events
    WHERE trace_events.kind = 'input'
        -- With no stage inside it, it only waits for other threads.
        AND NOT (contains(name, 'Prefetch') AND ends_with(name, '.__next__') AND op_self_ps = duration_ps)
    UNION ALL BY NAME
    SELECT profile_id, start_ns, start_ns + duration_ps // 1000 AS end_ns, 'pool' AS kind, line_index
    FROM trace_events
    WHERE starts_with(line, 'tf_data_private_threadpool') AND depth = 0 AND duration_ps > 0
), slices AS MATERIALIZED (
    -- Time in as many equal slices as there are steps, so that an event meets only the steps near it.
    SELECT profile_id, min(span_start_ns) AS first_ns, max(span_end_ns) AS last_ns,
        (last_ns - first_ns) // count(*) + 1 AS slice_ns
    FROM spans
    GROUP BY profile_id
), sliced_spans AS (
    SELECT profile_id, step, step_id, span_start_ns, span_end_ns,
        unnest(generate_series((span_start_ns - first_ns) // slice_ns, (span_end_ns - first_ns) // slice_ns)) AS slice
    FROM spans JOIN slices USING (profile_id)
), sliced_events AS (
    SELECT *, unnest(generate_series(
        (greatest(start_ns, first_ns) - first_ns) // slice_ns, (least(end_ns, last_ns) - first_ns) // slice_ns
    )) AS slice
    FROM events JOIN slices USING (profile_id)
    WHERE start_ns IS NOT NULL
), clipped AS MATERIALIZED (
    -- The part of each event that lies in each step, from the one slice in which that part begins.
    SELECT step_id, kind, name, self_share, reads_map_dataset, line_index,
        greatest(start_ns, span_start_ns) AS begin_ns, least(end_ns, span_end_ns) AS end_ns
    FROM sliced_events e JOIN sliced_spans s USING (profile_id, slice)
    WHERE start_ns < span_end_ns AND e.end_ns > span_start_ns AND coalesce(e.step = s.step, e.step IS NULL)
        AND slice = (greatest(start_ns, span_start_ns) - first_ns) // slice_ns
), waits AS (
    -- The union of a step's waits: each adds what lies beyond the ends of the earlier ones.
    SELECT step_id, sum(greatest(end_ns - greatest(begin_ns, covered_until_ns), 0))::BIGINT AS wait_ns
    FROM (
        SELECT *, max(end_ns) OVER (
            PARTITION BY step_id ORDER BY begin_ns, end_ns ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
        ) AS covered_until_ns
        FROM clipped WHERE kind = 'wait'
    )
    GROUP BY step_id
), pools AS (
    SELECT step_id,
        sum(end_ns - begin_ns) / count(DISTINCT line_index) / nullif(any_value(span_ns), 0) AS pool_busy_share
    FROM clipped JOIN spans USING (step_id)
    WHERE kind = 'pool'
    GROUP BY step_id
    HAVING count(DISTINCT line_index) > 1
), named_iterators AS (
    -- A name is a path from the root, as in Iterator::Batch::Zip[1]::Map. The inputs of a Zip are not copies of one
    -- another, so their number moves to where it stays: Iterator::Batch::Zip::Map#1.
    SELECT step_id, sum(end_ns - begin_ns) AS total_ns,
        regexp_replace(name, '(Zip|Concatenate|DirectedInterleave)\[(\d+)\]::([^:\[]+)', '\1::\3#\2', 'g') AS numbered
    FROM clipped
    WHERE kind = 'iterator'
    GROUP BY step_id, name
), iterators AS MATERIALIZED (
    -- Any other number is that of an interleave's branch, and the branches count as one.
    SELECT step_id, regexp_replace(numbered, '\[\d+\]', '', 'g') AS path, sum(total_ns) AS total_ns
    FROM named_iterators
    GROUP BY ALL
), inputs_by_consumer AS (
    SELECT step_id, regexp_replace(path, '::[^:]*$', '') AS path, sum(total_ns) AS inputs_ns
    FROM iterators
    GROUP BY ALL
), own AS (
    -- Not self time: that leaves out the ops of a mapped function that runs on the iterator's thread.
    SELECT step_id, path, regexp_extract(path, '([^:#]*)[^:]*$', 1) AS iterator,
        total_ns - coalesce(inputs_ns, 0) AS own_ns
    FROM iterators LEFT JOIN inputs_by_consumer USING (step_id, path)
    WHERE iterator <> 'Prefetch' AND own_ns > 0
        -- from_generator puts the user's under a FlatMap. Any other is TensorFlow's, and waits for another pipeline.
        AND (iterator <> 'Generator' OR regexp_matches(path, '::FlatMap(#\d+)?::Generator$'))
), iterator_charges AS (
    -- Work that nothing downstream waited for did not delay the step.
    SELECT own.step_id, own.path, iterator, least(own_ns, min(downstream.total_ns)) AS iterator_ns, own_ns,
        EXISTS (
            FROM iterators upstream
            WHERE upstream.step_id = own.step_id AND starts_with(upstream.path, own.path || '::')
                AND regexp_matches(
                    upstream.path[length(own.path) + 1:],
                    '::(ParallelMap|MapAndBatch|ParallelInterleave.*::(Map|Filter))'
                )
        ) AS shares_pool
    FROM own LEFT JOIN iterators downstream
        ON downstream.step_id = own.step_id AND starts_with(own.path, downstream.path || '::')
    GROUP BY own.step_id, own.path, iterator, own_ns
), grain_charges AS (
    SELECT step_id, name AS path, if(reads_map_dataset, 'MapDataset', regexp_extract(name, '\w*')) AS iterator,
        sum(self_share * (end_ns - begin_ns))::BIGINT AS own_ns
    FROM clipped
    WHERE kind = 'grain'
    GROUP BY step_id, name, reads_map_dataset
), most_charged AS (
    FROM (
        FROM iterator_charges
        UNION ALL BY NAME
        SELECT *, own_ns AS iterator_ns, false AS shares_pool FROM grain_charges
    )
    QUALIFY row_number() OVER (PARTITION BY step_id ORDER BY iterator_ns DESC, own_ns DESC, path) = 1
), at_fault AS (
    SELECT step_id, iterator, least(iterator_ns, wait_ns)::BIGINT AS iterator_ns, path AS iterator_path
    FROM most_charged JOIN spans USING (step_id) JOIN waits USING (step_id) LEFT JOIN pools USING (step_id), thresholds
    WHERE wait_ns >= min_wait_share * span_ns
        AND most_charged.iterator_ns >= min_explained_share * wait_ns
        AND NOT (shares_pool AND coalesce(pool_busy_share, 0) >= full_pool_share)
)
SELECT run, step, host, span_ns AS duration_ns, coalesce(waits.wait_ns, 0) AS wait_ns,
    coalesce(waits.wait_ns, 0) / nullif(span_ns, 0) AS wait_share, iterator, iterator_ns, iterator_path,
    pool_busy_share, profile_id
FROM spans LEFT JOIN waits USING (step_id) LEFT JOIN pools USING (step_id) LEFT JOIN at_fault USING (step_id)
ORDER BY run, span_start_ns, step, host;
