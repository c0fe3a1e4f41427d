-- Each measured step's wall time beside a scalar, such as the loss, and a label, such as the batch size.
-- Scalars that a restart made obsolete are left out.
-- A scalar joins by its step. Where a trace's steps are inferred or count within an epoch, it joins by the time at
-- which it was written. A scalar of whole epochs, such as Keras's `epoch_loss`, never joins.
-- param tag = NULL: The scalar's tag. By default, the run's shortest tag with "loss" in it that is not an epoch's.
-- param label = NULL: The label's key. By default, the first key with "batch" in it.
-- steps: measured
-- column run: Name of the run.
-- column step: Training step.
-- column duration_ns: Wall time of the step.
-- column tag: The scalar's tag.
-- column value: Its value at this step, or else at the latest step before.
-- column value_step: The step that the value was written with.
-- column label: The label's key.
-- column label_value: Its value for the run.
-- without value: No scalar was written for these steps. One of whole epochs, such as `epoch_loss`, never joins.
-- empty: These runs have no timed steps. {TIMED_STEPS}
WITH tags AS (
    SELECT run, min_by(tag, (length(tag), tag)) AS tag
    FROM scalars
    WHERE if($tag::VARCHAR IS NULL, tag ILIKE '%loss%', tag = $tag)
        -- A scalar that is just called `epoch` gives each batch's epoch.
        AND (regexp_matches(tag, '(?i)(^|/)epoch$') AND tag NOT ILIKE '%loss%'
            OR NOT regexp_matches(tag, '(^|[^A-Za-z])(?i:epochs?)($|[^a-z])|[a-z]Epochs?($|[^a-z])'))
    GROUP BY run
), points AS (
    SELECT run, step, wall_time, {'tag': tag, 'value': value, 'step': step} AS point
    FROM marked_scalars SEMI JOIN tags USING (run, tag)
    WHERE NOT is_superseded
), deadlines AS (
    -- A step's scalars are written before the next step's marker or call begins, or the capture ends.
    SELECT profile_id, s.step, CASE WHEN s.clock = 'epoch' THEN coalesce(
        lead(coalesce(marker_start_ns, s.start_ns)) OVER (PARTITION BY profile_id ORDER BY s.start_ns),
        p.start_ns + p.duration_ns
    ) / 1e9 END AS deadline
    FROM trace_steps s JOIN profiles p USING (profile_id)
), merged AS (
    -- Scalars and steps go into one sequence by number and one by time, where each step takes the last scalar before it.
    -- An ASOF join would take any of the scalars that were written at the same time.
    SELECT run, step, is_global_step, wall_time, NULL AS start_ns, NULL AS duration_ns, point
    FROM points, (VALUES (true), (false)) AS sequences(is_global_step)
    UNION ALL
    SELECT run, step, is_global_step, deadline, start_ns, duration_ns, NULL
    FROM steps LEFT JOIN deadlines USING (profile_id, step)
    WHERE hash(profile_id, step) IN (SELECT step_id FROM measured_steps($warmup::BIGINT, $step_kind))
), paired AS (
    SELECT run, step, start_ns, duration_ns,
        last_value(point IGNORE NULLS) OVER (
            PARTITION BY run, is_global_step
            ORDER BY if(is_global_step, NULL, wall_time) NULLS FIRST, step NULLS FIRST, point IS NULL
            ROWS UNBOUNDED PRECEDING
        ) AS latest
    FROM merged
    QUALIFY point IS NULL
), chosen_labels AS (
    SELECT run, min(key) AS label, min_by(value, key) AS label_value
    FROM labels
    WHERE if($label::VARCHAR IS NULL, key ILIKE '%batch%', key = $label)
    GROUP BY run
)
SELECT run, step, duration_ns, latest.tag, latest.value, latest.step AS value_step, label, label_value
FROM paired LEFT JOIN chosen_labels USING (run)
ORDER BY run, step, start_ns;
