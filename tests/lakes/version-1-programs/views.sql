-- tfarrow writes this file, and replaces it as the lake changes. Edition 84981b3aa808fd3f.
-- It defines every table and view for DuckDB. Run it with the lake as the working directory.

-- One row per file that was converted, or per message given to `Lake.add`.
CREATE OR REPLACE VIEW sources AS
SELECT NULL::VARCHAR AS "run", NULL::BIGINT AS "source_id", NULL::VARCHAR AS "path", NULL::VARCHAR AS "message_type", NULL::VARCHAR AS "format", NULL::VARCHAR AS "compression", NULL::BIGINT AS "size_bytes", NULL::BIGINT AS "converted_bytes", NULL::BIGINT AS "records", NULL::TIMESTAMP AS "modified_at" WHERE false
UNION ALL BY NAME FROM read_parquet('sources/part-*.parquet', union_by_name = true, hive_partitioning = false);

-- One row per capture: a traced step, a cost model, a pipeline snapshot or a trace. Every saved copy has a row.
CREATE OR REPLACE VIEW profiles AS
SELECT NULL::VARCHAR AS "run", NULL::BIGINT AS "source_id", NULL::BIGINT AS "profile_id", NULL::BIGINT AS "step", NULL::VARCHAR AS "step_origin", NULL::VARCHAR AS "message_type", NULL::BIGINT AS "record_index", NULL::VARCHAR AS "tag", NULL::DOUBLE AS "wall_time", NULL::BIGINT AS "start_ns", NULL::VARCHAR AS "clock", NULL::BIGINT AS "duration_ns", NULL::BIGINT AS "timed_rows", NULL::BIGINT AS "distinct_ops", NULL::BIGINT AS "fingerprint", NULL::BIGINT AS "start_fingerprint", NULL::INTEGER AS "richness", NULL::VARCHAR AS "session_name", NULL::BIGINT AS "session_version", NULL::VARCHAR AS "status_code", NULL::VARCHAR AS "status_error_message", NULL::INTEGER AS "host_rank", NULL::BIGINT AS "process_id" WHERE false
UNION ALL BY NAME FROM read_parquet('profiles/part-*.parquet', union_by_name = true, hive_partitioning = false);

-- One row per label of a run.
CREATE OR REPLACE VIEW labels AS
SELECT NULL::VARCHAR AS "run", NULL::VARCHAR AS "key", NULL::VARCHAR AS "value", NULL::DOUBLE AS "number", NULL::VARCHAR AS "origin" WHERE false
UNION ALL BY NAME FROM read_parquet('labels/part-*.parquet', union_by_name = true, hive_partitioning = false);

-- One row per thing that is wrong with an input. A file's errors go once it converts.
CREATE OR REPLACE VIEW problems AS
SELECT NULL::VARCHAR AS "run", NULL::BIGINT AS "source_id", NULL::VARCHAR AS "path", NULL::VARCHAR AS "severity", NULL::VARCHAR AS "code", NULL::VARCHAR AS "message" WHERE false
UNION ALL BY NAME FROM read_parquet('problems/part-*.parquet', union_by_name = true, hive_partitioning = false);

-- One row per execution that a device recorded. GPU work is recorded up to three times, so sum over `ops` instead. A
-- row from a timeline or from tfprof is null in the fields that those have lost.
CREATE OR REPLACE VIEW node_stats AS
SELECT NULL::VARCHAR AS "run", NULL::BIGINT AS "source_id", NULL::BIGINT AS "profile_id", NULL::BIGINT AS "step", NULL::INTEGER AS "node_index", NULL::VARCHAR AS "device", NULL::VARCHAR AS "node_name", NULL::VARCHAR AS "op_name", NULL::VARCHAR AS "op_type", NULL::VARCHAR AS "role", NULL::VARCHAR AS "category", NULL::VARCHAR AS "layer", NULL::VARCHAR AS "phase", NULL::VARCHAR AS "kernel_name", NULL::BIGINT AS "start_ns", NULL::VARCHAR AS "clock", NULL::BIGINT AS "duration_ns", NULL::BIGINT AS "compute_ns", NULL::BIGINT AS "queue_ns", NULL::VARCHAR AS "host", NULL::VARCHAR AS "full_device", NULL::VARCHAR AS "job", NULL::INTEGER AS "replica", NULL::INTEGER AS "task", NULL::VARCHAR AS "device_type", NULL::INTEGER AS "device_index", NULL::VARCHAR AS "stream", NULL::INTEGER AS "dev_stats_index", NULL::BIGINT AS "all_start_micros", NULL::BIGINT AS "op_start_rel_micros", NULL::BIGINT AS "op_end_rel_micros", NULL::BIGINT AS "all_end_rel_micros", NULL::BIGINT AS "scheduled_micros", NULL::BIGINT AS "all_start_nanos", NULL::BIGINT AS "op_start_rel_nanos", NULL::BIGINT AS "op_end_rel_nanos", NULL::BIGINT AS "all_end_rel_nanos", NULL::BIGINT AS "scheduled_nanos", NULL::VARCHAR AS "timeline_label", NULL::BIGINT AS "thread_id", NULL::BIGINT AS "temp_memory_size", NULL::BIGINT AS "persistent_memory_size", NULL::BIGINT[] AS "persistent_tensor_alloc_ids", NULL::BIGINT AS "device_temp_memory_size", NULL::BIGINT AS "device_persistent_memory_size", NULL::BIGINT[] AS "device_persistent_tensor_alloc_ids", NULL::BIGINT AS "flops", NULL::BIGINT AS "bytes_accessed", NULL::VARCHAR AS "compute_type" WHERE false
UNION ALL BY NAME FROM read_parquet('node_stats/part-*.parquet', union_by_name = true, hive_partitioning = false);

-- One row per tensor that an execution produced.
CREATE OR REPLACE VIEW node_outputs AS
SELECT NULL::VARCHAR AS "run", NULL::BIGINT AS "source_id", NULL::BIGINT AS "profile_id", NULL::BIGINT AS "step", NULL::INTEGER AS "node_index", NULL::VARCHAR AS "device", NULL::VARCHAR AS "node_name", NULL::INTEGER AS "output_index", NULL::INTEGER AS "slot", NULL::VARCHAR AS "dtype", NULL::BIGINT[] AS "shape", NULL::VARCHAR[] AS "dim_names", NULL::BOOLEAN AS "unknown_rank", NULL::BIGINT AS "size_bytes", NULL::BIGINT AS "requested_bytes", NULL::BIGINT AS "allocated_bytes", NULL::VARCHAR AS "allocator_name", NULL::BIGINT AS "allocation_id", NULL::BOOLEAN AS "has_single_reference", NULL::UBIGINT AS "ptr" WHERE false
UNION ALL BY NAME FROM read_parquet('node_outputs/part-*.parquet', union_by_name = true, hive_partitioning = false);

-- One row per execution and allocator that it used. Neither the sum nor the maximum of these is a device's peak.
CREATE OR REPLACE VIEW node_memory AS
SELECT NULL::VARCHAR AS "run", NULL::BIGINT AS "source_id", NULL::BIGINT AS "profile_id", NULL::BIGINT AS "step", NULL::INTEGER AS "node_index", NULL::VARCHAR AS "device", NULL::VARCHAR AS "node_name", NULL::INTEGER AS "memory_index", NULL::VARCHAR AS "allocator_name", NULL::BIGINT AS "total_bytes", NULL::BIGINT AS "peak_bytes", NULL::BIGINT AS "live_bytes", NULL::BIGINT AS "allocator_bytes_in_use" WHERE false
UNION ALL BY NAME FROM read_parquet('node_memory/part-*.parquet', union_by_name = true, hive_partitioning = false);

-- One row per allocation or free. A free is listed under the execution that allocated.
CREATE OR REPLACE VIEW allocations AS
SELECT NULL::VARCHAR AS "run", NULL::BIGINT AS "source_id", NULL::BIGINT AS "profile_id", NULL::BIGINT AS "step", NULL::INTEGER AS "node_index", NULL::VARCHAR AS "device", NULL::VARCHAR AS "node_name", NULL::INTEGER AS "memory_index", NULL::INTEGER AS "record_index", NULL::VARCHAR AS "allocator_name", NULL::BIGINT AS "alloc_micros", NULL::BIGINT AS "alloc_bytes" WHERE false
UNION ALL BY NAME FROM read_parquet('allocations/part-*.parquet', union_by_name = true, hive_partitioning = false);

-- One row per profile, process and allocator, replayed from `allocations`. What the step began with is left out.
CREATE OR REPLACE VIEW allocator_peaks AS
SELECT NULL::VARCHAR AS "run", NULL::BIGINT AS "source_id", NULL::BIGINT AS "profile_id", NULL::BIGINT AS "step", NULL::VARCHAR AS "host", NULL::VARCHAR AS "allocator_name", NULL::BIGINT AS "peak_bytes", NULL::BIGINT AS "peak_micros" WHERE false
UNION ALL BY NAME FROM read_parquet('allocator_peaks/part-*.parquet', union_by_name = true, hive_partitioning = false);

-- One row per buffer that an execution kept alive.
CREATE OR REPLACE VIEW referenced_tensors AS
SELECT NULL::VARCHAR AS "run", NULL::BIGINT AS "source_id", NULL::BIGINT AS "profile_id", NULL::BIGINT AS "step", NULL::INTEGER AS "node_index", NULL::VARCHAR AS "device", NULL::VARCHAR AS "node_name", NULL::INTEGER AS "tensor_index", NULL::BIGINT AS "requested_bytes", NULL::BIGINT AS "allocated_bytes", NULL::VARCHAR AS "allocator_name", NULL::BIGINT AS "allocation_id", NULL::BOOLEAN AS "has_single_reference", NULL::UBIGINT AS "ptr" WHERE false
UNION ALL BY NAME FROM read_parquet('referenced_tensors/part-*.parquet', union_by_name = true, hive_partitioning = false);

-- One row per device entry of a profile. A device can have several entries.
CREATE OR REPLACE VIEW dev_stats AS
SELECT NULL::VARCHAR AS "run", NULL::BIGINT AS "source_id", NULL::BIGINT AS "profile_id", NULL::BIGINT AS "step", NULL::INTEGER AS "dev_stats_index", NULL::VARCHAR AS "device", NULL::INTEGER AS "node_count" WHERE false
UNION ALL BY NAME FROM read_parquet('dev_stats/part-*.parquet', union_by_name = true, hive_partitioning = false);

-- One row per thread that a tracer named.
CREATE OR REPLACE VIEW thread_names AS
SELECT NULL::VARCHAR AS "run", NULL::BIGINT AS "source_id", NULL::BIGINT AS "profile_id", NULL::BIGINT AS "step", NULL::INTEGER AS "dev_stats_index", NULL::VARCHAR AS "device", NULL::BIGINT AS "thread_id", NULL::VARCHAR AS "thread_name" WHERE false
UNION ALL BY NAME FROM read_parquet('thread_names/part-*.parquet', union_by_name = true, hive_partitioning = false);

-- One row per profile, device and kind of work, of StepStats and traces alike.
CREATE OR REPLACE VIEW busy_times AS
SELECT NULL::VARCHAR AS "run", NULL::BIGINT AS "source_id", NULL::BIGINT AS "profile_id", NULL::BIGINT AS "step", NULL::VARCHAR AS "device", NULL::VARCHAR AS "kind", NULL::BIGINT AS "busy_ns", NULL::BIGINT AS "step_busy_ns" WHERE false
UNION ALL BY NAME FROM read_parquet('busy_times/part-*.parquet', union_by_name = true, hive_partitioning = false);

-- One row per node of a cost graph.
CREATE OR REPLACE VIEW cost_nodes AS
SELECT NULL::VARCHAR AS "run", NULL::BIGINT AS "source_id", NULL::BIGINT AS "profile_id", NULL::BIGINT AS "step", NULL::INTEGER AS "node_index", NULL::VARCHAR AS "name", NULL::VARCHAR AS "device", NULL::INTEGER AS "id", NULL::INTEGER AS "partition_index", NULL::BIGINT AS "compute_cost", NULL::BIGINT AS "compute_time", NULL::BIGINT AS "memory_time", NULL::BOOLEAN AS "inaccurate", NULL::BOOLEAN AS "is_final", NULL::BIGINT AS "temporary_memory_size", NULL::BIGINT AS "persistent_memory_size", NULL::BIGINT AS "host_temp_memory_size", NULL::BIGINT AS "device_temp_memory_size", NULL::BIGINT AS "device_persistent_memory_size", NULL::BIGINT AS "output_bytes", NULL::VARCHAR AS "job", NULL::INTEGER AS "replica", NULL::INTEGER AS "task", NULL::VARCHAR AS "device_type", NULL::INTEGER AS "device_index" WHERE false
UNION ALL BY NAME FROM read_parquet('cost_nodes/part-*.parquet', union_by_name = true, hive_partitioning = false);

-- One row per data or control input of a cost node. While loops make cycles. No edge joins a Send to its Recv.
CREATE OR REPLACE VIEW cost_edges AS
SELECT NULL::VARCHAR AS "run", NULL::BIGINT AS "source_id", NULL::BIGINT AS "profile_id", NULL::BIGINT AS "step", NULL::INTEGER AS "node_index", NULL::VARCHAR AS "name", NULL::BOOLEAN AS "is_control", NULL::INTEGER AS "input_index", NULL::INTEGER AS "preceding_node", NULL::INTEGER AS "preceding_port", NULL::INTEGER AS "preceding_index", NULL::VARCHAR AS "preceding_name" WHERE false
UNION ALL BY NAME FROM read_parquet('cost_edges/part-*.parquet', union_by_name = true, hive_partitioning = false);

-- One row per output of a cost node.
CREATE OR REPLACE VIEW cost_outputs AS
SELECT NULL::VARCHAR AS "run", NULL::BIGINT AS "source_id", NULL::BIGINT AS "profile_id", NULL::BIGINT AS "step", NULL::INTEGER AS "node_index", NULL::VARCHAR AS "name", NULL::INTEGER AS "port", NULL::BIGINT AS "size", NULL::BIGINT AS "size_bytes", NULL::BIGINT AS "alias_input_port", NULL::VARCHAR AS "dtype", NULL::BIGINT[] AS "shape", NULL::VARCHAR[] AS "dim_names", NULL::BOOLEAN AS "unknown_rank" WHERE false
UNION ALL BY NAME FROM read_parquet('cost_outputs/part-*.parquet', union_by_name = true, hive_partitioning = false);

-- One row per aggregated cost of a cost graph.
CREATE OR REPLACE VIEW cost_totals AS
SELECT NULL::VARCHAR AS "run", NULL::BIGINT AS "source_id", NULL::BIGINT AS "profile_id", NULL::BIGINT AS "step", NULL::INTEGER AS "total_index", NULL::VARCHAR AS "dimension", NULL::FLOAT AS "cost" WHERE false
UNION ALL BY NAME FROM read_parquet('cost_totals/part-*.parquet', union_by_name = true, hive_partitioning = false);

-- One row per snapshot of a tf.data pipeline. Counters run from when the iterator began.
CREATE OR REPLACE VIEW models AS
SELECT NULL::VARCHAR AS "run", NULL::BIGINT AS "source_id", NULL::BIGINT AS "profile_id", NULL::BIGINT AS "step", NULL::VARCHAR AS "layout", NULL::VARCHAR AS "dataset_name", NULL::BIGINT AS "output", NULL::BIGINT AS "output_elements", NULL::INTEGER AS "node_count", NULL::BIGINT AS "id_counter", NULL::BOOLEAN AS "collect_resource_usage", NULL::INTEGER AS "algorithm", NULL::VARCHAR AS "algorithm_name", NULL::BIGINT AS "cpu_budget", NULL::BIGINT AS "ram_budget", NULL::DOUBLE AS "model_input_time", NULL::UBIGINT[] AS "gap_times" WHERE false
UNION ALL BY NAME FROM read_parquet('models/part-*.parquet', union_by_name = true, hive_partitioning = false);

-- One row per live iterator of a snapshot. A finished one, such as an interleave branch, leaves with its counts.
CREATE OR REPLACE VIEW model_nodes AS
SELECT NULL::VARCHAR AS "run", NULL::BIGINT AS "source_id", NULL::BIGINT AS "profile_id", NULL::BIGINT AS "step", NULL::BIGINT AS "id", NULL::VARCHAR AS "name", NULL::BIGINT AS "key", NULL::BIGINT AS "parent_id", NULL::INTEGER AS "depth", NULL::VARCHAR AS "node_class", NULL::BOOLEAN AS "is_async", NULL::BIGINT AS "num_elements", NULL::BIGINT AS "processing_time", NULL::DOUBLE AS "per_element_ns", NULL::DOUBLE AS "parallelism", NULL::BOOLEAN AS "autotune", NULL::BIGINT AS "buffered_bytes", NULL::BIGINT AS "buffered_elements", NULL::BIGINT AS "bytes_consumed", NULL::BIGINT AS "bytes_produced", NULL::BOOLEAN AS "record_metrics", NULL::DOUBLE AS "ratio", NULL::DOUBLE AS "memory_ratio", NULL::DOUBLE AS "input_processing_time_sum", NULL::BIGINT AS "input_processing_time_count" WHERE false
UNION ALL BY NAME FROM read_parquet('model_nodes/part-*.parquet', union_by_name = true, hive_partitioning = false);

-- One row per input of a pipeline node. Under an interleave, input 0 is the outer dataset.
CREATE OR REPLACE VIEW model_edges AS
SELECT NULL::VARCHAR AS "run", NULL::BIGINT AS "source_id", NULL::BIGINT AS "profile_id", NULL::BIGINT AS "step", NULL::BIGINT AS "id", NULL::VARCHAR AS "name", NULL::BIGINT AS "key", NULL::INTEGER AS "input_index", NULL::BIGINT AS "input_id", NULL::VARCHAR AS "input_name" WHERE false
UNION ALL BY NAME FROM read_parquet('model_edges/part-*.parquet', union_by_name = true, hive_partitioning = false);

-- One row per parameter of a pipeline node.
CREATE OR REPLACE VIEW model_parameters AS
SELECT NULL::VARCHAR AS "run", NULL::BIGINT AS "source_id", NULL::BIGINT AS "profile_id", NULL::BIGINT AS "step", NULL::BIGINT AS "id", NULL::VARCHAR AS "node_name", NULL::BIGINT AS "key", NULL::INTEGER AS "parameter_index", NULL::VARCHAR AS "name", NULL::DOUBLE AS "value", NULL::DOUBLE AS "state_value", NULL::DOUBLE AS "min", NULL::DOUBLE AS "max", NULL::BOOLEAN AS "tunable" WHERE false
UNION ALL BY NAME FROM read_parquet('model_parameters/part-*.parquet', union_by_name = true, hive_partitioning = false);

-- One row per place where a graph occurs. A graph that is repeated at every step has many rows, and one `graph_id`.
CREATE OR REPLACE VIEW graphs AS
SELECT NULL::VARCHAR AS "run", NULL::BIGINT AS "source_id", NULL::BIGINT AS "profile_id", NULL::BIGINT AS "step", NULL::BIGINT AS "graph_id", NULL::VARCHAR AS "role", NULL::BIGINT AS "record_index", NULL::INTEGER AS "graph_index", NULL::INTEGER AS "function_index", NULL::INTEGER AS "node_count", NULL::INTEGER AS "function_count", NULL::INTEGER AS "producer", NULL::INTEGER AS "min_consumer", NULL::VARCHAR AS "tensorflow_version", NULL::VARCHAR[] AS "tags" WHERE false
UNION ALL BY NAME FROM read_parquet('graphs/part-*.parquet', union_by_name = true, hive_partitioning = false);

-- One row per node of a graph or of a function body.
CREATE OR REPLACE VIEW graph_nodes AS
SELECT NULL::BIGINT AS "graph_id", NULL::VARCHAR AS "function", NULL::VARCHAR AS "name", NULL::VARCHAR AS "op", NULL::VARCHAR AS "device", NULL::INTEGER AS "input_count", NULL::VARCHAR[] AS "original_node_names", NULL::VARCHAR[] AS "original_func_names" WHERE false
UNION ALL BY NAME FROM read_parquet('graph_nodes/part-*.parquet', union_by_name = true, hive_partitioning = false);

-- One row per data or control input of a node. While loops make cycles.
CREATE OR REPLACE VIEW graph_edges AS
SELECT NULL::BIGINT AS "graph_id", NULL::VARCHAR AS "function", NULL::VARCHAR AS "name", NULL::INTEGER AS "input_index", NULL::VARCHAR AS "input", NULL::VARCHAR AS "input_name", NULL::BOOLEAN AS "is_control", NULL::BOOLEAN AS "is_argument", NULL::VARCHAR AS "output_name", NULL::INTEGER AS "output_index" WHERE false
UNION ALL BY NAME FROM read_parquet('graph_edges/part-*.parquet', union_by_name = true, hive_partitioning = false);

-- One row per attribute of a node or function. `kind` says which of the value columns are set.
CREATE OR REPLACE VIEW graph_attrs AS
SELECT NULL::BIGINT AS "graph_id", NULL::VARCHAR AS "function", NULL::VARCHAR AS "name", NULL::VARCHAR AS "attr", NULL::VARCHAR AS "kind", NULL::VARCHAR AS "s", NULL::BLOB AS "s_binary", NULL::BIGINT AS "i", NULL::DOUBLE AS "f", NULL::BOOLEAN AS "b", NULL::VARCHAR AS "dtype", NULL::BIGINT[] AS "shape", NULL::VARCHAR AS "func", NULL::BIGINT AS "size_bytes", NULL::VARCHAR[] AS "list_s", NULL::BIGINT[] AS "list_i", NULL::DOUBLE[] AS "list_f", NULL::BOOLEAN[] AS "list_b", NULL::VARCHAR[] AS "list_dtype", NULL::BIGINT[][] AS "list_shape", NULL::VARCHAR[] AS "list_func", NULL::BIGINT AS "value_hash" WHERE false
UNION ALL BY NAME FROM read_parquet('graph_attrs/part-*.parquet', union_by_name = true, hive_partitioning = false);

-- One row per function of a graph's library. Its body is in `graph_nodes`.
CREATE OR REPLACE VIEW functions AS
SELECT NULL::BIGINT AS "graph_id", NULL::VARCHAR AS "name", NULL::INTEGER AS "input_count", NULL::INTEGER AS "output_count", NULL::INTEGER AS "node_count", NULL::BOOLEAN AS "is_stateful", NULL::VARCHAR[] AS "attr_names", NULL::VARCHAR[] AS "attr_types", NULL::VARCHAR[] AS "control_output", NULL::VARCHAR[] AS "control_ret" WHERE false
UNION ALL BY NAME FROM read_parquet('functions/part-*.parquet', union_by_name = true, hive_partitioning = false);

-- One row per input or output argument of a function.
CREATE OR REPLACE VIEW function_args AS
SELECT NULL::BIGINT AS "graph_id", NULL::VARCHAR AS "function", NULL::BOOLEAN AS "is_output", NULL::INTEGER AS "arg_index", NULL::VARCHAR AS "name", NULL::VARCHAR AS "dtype", NULL::VARCHAR AS "type_attr", NULL::VARCHAR AS "number_attr", NULL::VARCHAR AS "type_list_attr", NULL::BOOLEAN AS "is_ref", NULL::VARCHAR AS "ret" WHERE false
UNION ALL BY NAME FROM read_parquet('function_args/part-*.parquet', union_by_name = true, hive_partitioning = false);

-- One row per function that a node calls or refers to.
CREATE OR REPLACE VIEW function_calls AS
SELECT NULL::BIGINT AS "graph_id", NULL::VARCHAR AS "function", NULL::VARCHAR AS "name", NULL::VARCHAR AS "op", NULL::VARCHAR AS "callee", NULL::VARCHAR AS "attr", NULL::BOOLEAN AS "is_defined" WHERE false
UNION ALL BY NAME FROM read_parquet('function_calls/part-*.parquet', union_by_name = true, hive_partitioning = false);

-- One row per entry of a library's `gradient` or `registered_gradients`.
CREATE OR REPLACE VIEW gradients AS
SELECT NULL::BIGINT AS "graph_id", NULL::VARCHAR AS "function_name", NULL::VARCHAR AS "registered_op_type", NULL::VARCHAR AS "gradient_func" WHERE false
UNION ALL BY NAME FROM read_parquet('gradients/part-*.parquet', union_by_name = true, hive_partitioning = false);

-- One row per device of a saved device list.
CREATE OR REPLACE VIEW devices AS
SELECT NULL::VARCHAR AS "run", NULL::BIGINT AS "source_id", NULL::BIGINT AS "record_index", NULL::INTEGER AS "entry_index", NULL::VARCHAR AS "name", NULL::VARCHAR AS "device_type", NULL::VARCHAR AS "job", NULL::INTEGER AS "replica", NULL::INTEGER AS "task", NULL::INTEGER AS "device_index", NULL::BIGINT AS "memory_limit", NULL::UBIGINT AS "incarnation", NULL::VARCHAR AS "physical_device_desc", NULL::BIGINT AS "xla_global_id", NULL::INTEGER AS "bus_id", NULL::INTEGER AS "numa_node", NULL::BOOLEAN AS "is_remote" WHERE false
UNION ALL BY NAME FROM read_parquet('devices/part-*.parquet', union_by_name = true, hive_partitioning = false);

-- One row per interconnect link from a device.
CREATE OR REPLACE VIEW device_links AS
SELECT NULL::VARCHAR AS "run", NULL::BIGINT AS "source_id", NULL::BIGINT AS "record_index", NULL::INTEGER AS "entry_index", NULL::VARCHAR AS "name", NULL::INTEGER AS "device_id", NULL::VARCHAR AS "type", NULL::INTEGER AS "strength" WHERE false
UNION ALL BY NAME FROM read_parquet('device_links/part-*.parquet', union_by_name = true, hive_partitioning = false);

-- One row per variable of a source. Each shard of a partitioned variable is a variable.
CREATE OR REPLACE VIEW variables AS
SELECT NULL::VARCHAR AS "run", NULL::BIGINT AS "source_id", NULL::BIGINT AS "graph_id", NULL::VARCHAR AS "variable_name", NULL::VARCHAR AS "object_path", NULL::VARCHAR AS "dtype", NULL::BIGINT[] AS "shape", NULL::BIGINT AS "elements", NULL::BIGINT AS "size_bytes", NULL::VARCHAR AS "device", NULL::BOOLEAN AS "trainable", NULL::BOOLEAN AS "is_resource", NULL::VARCHAR AS "synchronization", NULL::VARCHAR AS "aggregation", NULL::VARCHAR AS "initializer_name", NULL::VARCHAR AS "snapshot_name", NULL::VARCHAR AS "initial_value_name", NULL::VARCHAR AS "full_name", NULL::BIGINT[] AS "full_shape", NULL::BIGINT[] AS "var_offset", NULL::BIGINT[] AS "var_shape" WHERE false
UNION ALL BY NAME FROM read_parquet('variables/part-*.parquet', union_by_name = true, hive_partitioning = false);

-- One row per scalar summary, such as a loss. After a restart steps repeat; `marked_scalars` says which count.
CREATE OR REPLACE VIEW scalars AS
SELECT NULL::VARCHAR AS "run", NULL::BIGINT AS "source_id", NULL::BIGINT AS "record_index", NULL::BIGINT AS "step", NULL::DOUBLE AS "wall_time", NULL::VARCHAR AS "tag", NULL::DOUBLE AS "value" WHERE false
UNION ALL BY NAME FROM read_parquet('scalars/part-*.parquet', union_by_name = true, hive_partitioning = false);

-- One row per start, stop or checkpoint that TensorFlow 1 noted in an event file.
CREATE OR REPLACE VIEW session_logs AS
SELECT NULL::VARCHAR AS "run", NULL::BIGINT AS "source_id", NULL::BIGINT AS "record_index", NULL::BIGINT AS "step", NULL::DOUBLE AS "wall_time", NULL::VARCHAR AS "status", NULL::VARCHAR AS "checkpoint_path", NULL::VARCHAR AS "msg" WHERE false
UNION ALL BY NAME FROM read_parquet('session_logs/part-*.parquet', union_by_name = true, hive_partitioning = false);

-- One row per event of a trace. Events nest and derived lines repeat them, so sum over `ops` instead.
CREATE OR REPLACE VIEW trace_events AS
SELECT NULL::VARCHAR AS "run", NULL::BIGINT AS "source_id", NULL::BIGINT AS "profile_id", NULL::BIGINT AS "step", NULL::INTEGER AS "event_index", NULL::VARCHAR AS "host", NULL::VARCHAR AS "plane", NULL::VARCHAR AS "line", NULL::VARCHAR AS "name", NULL::VARCHAR AS "display_name", NULL::BIGINT AS "start_ns", NULL::VARCHAR AS "clock", NULL::BIGINT AS "start_ps", NULL::BIGINT AS "duration_ps", NULL::BIGINT AS "self_ps", NULL::INTEGER AS "parent_index", NULL::INTEGER AS "depth", NULL::VARCHAR AS "kind", NULL::VARCHAR AS "op_name", NULL::VARCHAR AS "op_type", NULL::VARCHAR AS "category", NULL::BIGINT AS "device_start_ns", NULL::BIGINT AS "device_duration_ps", NULL::BIGINT AS "op_self_ps", NULL::VARCHAR AS "tf_op", NULL::VARCHAR AS "hlo_op", NULL::VARCHAR AS "hlo_module", NULL::UBIGINT AS "program_id", NULL::BIGINT AS "correlation_id", NULL::VARCHAR AS "kernel_details", NULL::BIGINT AS "bytes_accessed", NULL::BIGINT AS "flops", NULL::BOOLEAN AS "is_derived", NULL::INTEGER AS "plane_index", NULL::INTEGER AS "line_index", NULL::BIGINT AS "metadata_id", NULL::BIGINT AS "offset_ps", NULL::BIGINT AS "num_occurrences", NULL::VARCHAR AS "device", NULL::VARCHAR AS "layer", NULL::VARCHAR AS "phase", NULL::VARCHAR AS "source_file", NULL::INTEGER AS "source_line", NULL::BIGINT AS "op_flops", NULL::BIGINT AS "op_bytes_accessed", NULL::BIGINT AS "hbm_bytes", NULL::VARCHAR AS "compute_type", NULL::BIGINT AS "op_pooled_ps" WHERE false
UNION ALL BY NAME FROM read_parquet('trace_events/part-*.parquet', union_by_name = true, hive_partitioning = false);

-- One row per stat of an event. One name can have values of several types.
CREATE OR REPLACE VIEW trace_stats AS
SELECT NULL::VARCHAR AS "run", NULL::BIGINT AS "source_id", NULL::BIGINT AS "profile_id", NULL::BIGINT AS "step", NULL::INTEGER AS "event_index", NULL::VARCHAR AS "name", NULL::BIGINT AS "stat_id", NULL::BIGINT AS "int64_value", NULL::UBIGINT AS "uint64_value", NULL::DOUBLE AS "double_value", NULL::VARCHAR AS "str_value", NULL::BLOB AS "bytes_value", NULL::UBIGINT AS "ref_value" WHERE false
UNION ALL BY NAME FROM read_parquet('trace_stats/part-*.parquet', union_by_name = true, hive_partitioning = false);

-- One row per plane of a trace.
CREATE OR REPLACE VIEW trace_planes AS
SELECT NULL::VARCHAR AS "run", NULL::BIGINT AS "source_id", NULL::BIGINT AS "profile_id", NULL::BIGINT AS "step", NULL::INTEGER AS "plane_index", NULL::VARCHAR AS "host", NULL::BIGINT AS "id", NULL::VARCHAR AS "name" WHERE false
UNION ALL BY NAME FROM read_parquet('trace_planes/part-*.parquet', union_by_name = true, hive_partitioning = false);

-- One row per stat of a plane, such as a device's clock rate or the capture's start.
CREATE OR REPLACE VIEW trace_plane_stats AS
SELECT NULL::VARCHAR AS "run", NULL::BIGINT AS "source_id", NULL::BIGINT AS "profile_id", NULL::BIGINT AS "step", NULL::INTEGER AS "plane_index", NULL::VARCHAR AS "name", NULL::BIGINT AS "stat_id", NULL::BIGINT AS "int64_value", NULL::UBIGINT AS "uint64_value", NULL::DOUBLE AS "double_value", NULL::VARCHAR AS "str_value", NULL::BLOB AS "bytes_value", NULL::UBIGINT AS "ref_value" WHERE false
UNION ALL BY NAME FROM read_parquet('trace_plane_stats/part-*.parquet', union_by_name = true, hive_partitioning = false);

-- One row per line of a trace.
CREATE OR REPLACE VIEW trace_lines AS
SELECT NULL::VARCHAR AS "run", NULL::BIGINT AS "source_id", NULL::BIGINT AS "profile_id", NULL::BIGINT AS "step", NULL::INTEGER AS "plane_index", NULL::INTEGER AS "line_index", NULL::BIGINT AS "id", NULL::VARCHAR AS "name", NULL::BIGINT AS "display_id", NULL::VARCHAR AS "display_name", NULL::BIGINT AS "timestamp_ns", NULL::BIGINT AS "duration_ps", NULL::BOOLEAN AS "is_derived", NULL::BIGINT AS "event_count" WHERE false
UNION ALL BY NAME FROM read_parquet('trace_lines/part-*.parquet', union_by_name = true, hive_partitioning = false);

-- One row per kind of event in a plane.
CREATE OR REPLACE VIEW trace_metadata AS
SELECT NULL::VARCHAR AS "run", NULL::BIGINT AS "source_id", NULL::BIGINT AS "profile_id", NULL::BIGINT AS "step", NULL::INTEGER AS "plane_index", NULL::BIGINT AS "metadata_id", NULL::VARCHAR AS "name", NULL::VARCHAR AS "display_name", NULL::BLOB AS "metadata", NULL::BIGINT[] AS "child_id" WHERE false
UNION ALL BY NAME FROM read_parquet('trace_metadata/part-*.parquet', union_by_name = true, hive_partitioning = false);

-- One row per stat that holds for every event of one kind.
CREATE OR REPLACE VIEW trace_metadata_stats AS
SELECT NULL::VARCHAR AS "run", NULL::BIGINT AS "source_id", NULL::BIGINT AS "profile_id", NULL::BIGINT AS "step", NULL::INTEGER AS "plane_index", NULL::BIGINT AS "metadata_id", NULL::VARCHAR AS "name", NULL::BIGINT AS "stat_id", NULL::BIGINT AS "int64_value", NULL::UBIGINT AS "uint64_value", NULL::DOUBLE AS "double_value", NULL::VARCHAR AS "str_value", NULL::BLOB AS "bytes_value", NULL::UBIGINT AS "ref_value" WHERE false
UNION ALL BY NAME FROM read_parquet('trace_metadata_stats/part-*.parquet', union_by_name = true, hive_partitioning = false);

-- One row per allocation or free in a trace. TensorFlow's default CPU allocator records none.
CREATE OR REPLACE VIEW trace_allocations AS
SELECT NULL::VARCHAR AS "run", NULL::BIGINT AS "source_id", NULL::BIGINT AS "profile_id", NULL::BIGINT AS "step", NULL::INTEGER AS "event_index", NULL::VARCHAR AS "host", NULL::BIGINT AS "start_ns", NULL::VARCHAR AS "clock", NULL::BOOLEAN AS "is_free", NULL::VARCHAR AS "allocator_name", NULL::BIGINT AS "requested_bytes", NULL::BIGINT AS "allocation_bytes", NULL::UBIGINT AS "addr", NULL::VARCHAR AS "tf_op", NULL::VARCHAR AS "region_type", NULL::VARCHAR AS "data_type", NULL::VARCHAR AS "shape", NULL::BIGINT AS "bytes_allocated", NULL::BIGINT AS "bytes_reserved", NULL::BIGINT AS "bytes_available", NULL::BIGINT AS "peak_bytes_in_use", NULL::DOUBLE AS "fragmentation" WHERE false
UNION ALL BY NAME FROM read_parquet('trace_allocations/part-*.parquet', union_by_name = true, hive_partitioning = false);

-- One row per step of a trace, marked or inferred. No two steps of a trace have the same `step`.
CREATE OR REPLACE VIEW trace_steps AS
SELECT NULL::VARCHAR AS "run", NULL::BIGINT AS "source_id", NULL::BIGINT AS "profile_id", NULL::BIGINT AS "step", NULL::VARCHAR AS "host", NULL::VARCHAR AS "name", NULL::INTEGER AS "event_index", NULL::BIGINT AS "start_ns", NULL::VARCHAR AS "clock", NULL::BIGINT AS "duration_ns", NULL::BIGINT AS "marker_ns", NULL::BIGINT AS "marker_start_ns", NULL::BIGINT AS "marked_step", NULL::BOOLEAN AS "is_inferred", NULL::BOOLEAN AS "is_global_step", NULL::BOOLEAN AS "is_main_program" WHERE false
UNION ALL BY NAME FROM read_parquet('trace_steps/part-*.parquet', union_by_name = true, hive_partitioning = false);

-- One row per time that a trace's host traced a function, compiled it with XLA, or both.
CREATE OR REPLACE VIEW trace_compiles AS
SELECT NULL::VARCHAR AS "run", NULL::BIGINT AS "source_id", NULL::BIGINT AS "profile_id", NULL::BIGINT AS "step", NULL::VARCHAR AS "host", NULL::VARCHAR AS "function", NULL::INTEGER AS "event_index", NULL::INTEGER AS "parent_index", NULL::BIGINT AS "start_ns", NULL::VARCHAR AS "clock", NULL::BIGINT AS "tracing_ns", NULL::BIGINT AS "duration_ns", NULL::BOOLEAN AS "is_recompile" WHERE false
UNION ALL BY NAME FROM read_parquet('trace_compiles/part-*.parquet', union_by_name = true, hive_partitioning = false);

-- One row per GPU or TPU core of a trace, with its times within `busy_windows`, for the query device_activity.
CREATE OR REPLACE VIEW device_activities AS
SELECT NULL::VARCHAR AS "run", NULL::BIGINT AS "source_id", NULL::BIGINT AS "profile_id", NULL::BIGINT AS "step", NULL::VARCHAR AS "device", NULL::BIGINT AS "busy_ns", NULL::BIGINT AS "compute_ns", NULL::BIGINT AS "copy_ns", NULL::BIGINT AS "collective_ns", NULL::BIGINT AS "waiting_ns", NULL::BIGINT AS "copy_overlap_ns", NULL::BIGINT AS "collective_overlap_ns", NULL::BIGINT AS "outside_steps_ns" WHERE false
UNION ALL BY NAME FROM read_parquet('device_activities/part-*.parquet', union_by_name = true, hive_partitioning = false);

-- One row per compiled XLA program that a trace holds, or that was saved in a file of its own.
CREATE OR REPLACE VIEW hlo_modules AS
SELECT NULL::VARCHAR AS "run", NULL::BIGINT AS "source_id", NULL::BIGINT AS "profile_id", NULL::BIGINT AS "step", NULL::UBIGINT AS "program_id", NULL::VARCHAR AS "hlo_module", NULL::VARCHAR AS "entry_computation", NULL::BIGINT AS "instruction_count", NULL::BIGINT AS "flops", NULL::BIGINT AS "bytes_accessed", NULL::BIGINT AS "matrix_flops", NULL::BIGINT AS "unpriced_instructions", NULL::BIGINT AS "loops_counted_once", NULL::BOOLEAN AS "is_optimized" WHERE false
UNION ALL BY NAME FROM read_parquet('hlo_modules/part-*.parquet', union_by_name = true, hive_partitioning = false);

-- One row per instruction of such a program. An op joins by `profile_id`, `program_id` and `hlo_op = name`.
CREATE OR REPLACE VIEW hlo_instructions AS
SELECT NULL::VARCHAR AS "run", NULL::BIGINT AS "source_id", NULL::BIGINT AS "profile_id", NULL::BIGINT AS "step", NULL::UBIGINT AS "program_id", NULL::VARCHAR AS "hlo_module", NULL::VARCHAR AS "computation", NULL::VARCHAR AS "name", NULL::BIGINT AS "id", NULL::VARCHAR AS "opcode", NULL::VARCHAR AS "element_type", NULL::BIGINT[] AS "dimensions", NULL::VARCHAR AS "shape", NULL::VARCHAR[] AS "operands", NULL::VARCHAR[] AS "called_computations", NULL::VARCHAR AS "custom_call_target", NULL::VARCHAR AS "op_name", NULL::VARCHAR AS "op_type", NULL::VARCHAR AS "source_file", NULL::INTEGER AS "source_line", NULL::BIGINT AS "flops", NULL::BIGINT AS "bytes_accessed", NULL::BIGINT AS "matrix_flops", NULL::VARCHAR AS "compute_type", NULL::VARCHAR AS "collective", NULL::BIGINT AS "message_bytes", NULL::BIGINT AS "group_size", NULL::VARCHAR AS "replica_groups" WHERE false
UNION ALL BY NAME FROM read_parquet('hlo_instructions/part-*.parquet', union_by_name = true, hive_partitioning = false);

-- One row per program and memory space: what the compiler planned for one device. Do not add up spaces.
CREATE OR REPLACE VIEW hlo_memory AS
SELECT NULL::VARCHAR AS "run", NULL::BIGINT AS "source_id", NULL::BIGINT AS "profile_id", NULL::BIGINT AS "step", NULL::UBIGINT AS "program_id", NULL::VARCHAR AS "hlo_module", NULL::BIGINT AS "memory_space", NULL::BIGINT AS "peak_bytes", NULL::BIGINT AS "reserved_bytes", NULL::BIGINT AS "parameter_bytes", NULL::BIGINT AS "output_bytes", NULL::BIGINT AS "constant_bytes", NULL::BIGINT AS "temporary_bytes", NULL::VARCHAR AS "peak_hlo_op" WHERE false
UNION ALL BY NAME FROM read_parquet('hlo_memory/part-*.parquet', union_by_name = true, hive_partitioning = false);

-- One row per buffer that is live at such a peak. Their sizes add up to it.
CREATE OR REPLACE VIEW hlo_peak_buffers AS
SELECT NULL::VARCHAR AS "run", NULL::BIGINT AS "source_id", NULL::BIGINT AS "profile_id", NULL::BIGINT AS "step", NULL::UBIGINT AS "program_id", NULL::VARCHAR AS "hlo_module", NULL::BIGINT AS "memory_space", NULL::VARCHAR AS "buffer_kind", NULL::BIGINT AS "size_bytes", NULL::BIGINT AS "padding_bytes", NULL::VARCHAR AS "hlo_op", NULL::VARCHAR AS "shape", NULL::VARCHAR AS "op_name", NULL::VARCHAR AS "layer", NULL::VARCHAR AS "phase", NULL::VARCHAR AS "source_file", NULL::INTEGER AS "source_line" WHERE false
UNION ALL BY NAME FROM read_parquet('hlo_peak_buffers/part-*.parquet', union_by_name = true, hive_partitioning = false);

-- `profiles` with one row per capture: the richest copy within a run. Copies recorded as different steps all stay.
CREATE OR REPLACE VIEW unique_profiles AS
SELECT * EXCLUDE (stated_step)
    FROM (SELECT *, CASE WHEN step_origin IN ('recorded', 'given') THEN step END AS stated_step FROM profiles)
    WINDOW copies AS (PARTITION BY run, coalesce(fingerprint, profile_id)),
        copies_of_one_step AS (PARTITION BY run, coalesce(fingerprint, profile_id), stated_step),
        same_starts AS (PARTITION BY run, coalesce(start_fingerprint, profile_id)),
        equally_rich AS (PARTITION BY run, coalesce(start_fingerprint, profile_id), richness),
        as_long AS (PARTITION BY run, duration_ns, CASE WHEN (message_type IN ('XSpace', 'TraceJson')) AND duration_ns > 0 THEN 0 ELSE profile_id END)
    QUALIFY row_number() OVER (copies_of_one_step ORDER BY richness DESC, step IS NULL, host_rank IS NOT NULL, host_rank DESC, profile_id) = 1
        AND (stated_step IS NOT NULL OR count(stated_step) OVER copies = 0)
        AND (richness >= 3 OR richness = max(richness) OVER same_starts)
        AND (richness >= 3 OR NOT (message_type IN ('XSpace', 'TraceJson')) OR timed_rows = max(timed_rows) OVER equally_rich)
        AND (bool_and(host_rank IS NOT NULL) OVER as_long OR rank() OVER (as_long ORDER BY richness DESC, step IS NULL, host_rank IS NOT NULL) = 1);

-- One row per trace in `unique_profiles`, with the `host` that `ops` and `steps` give it.
CREATE OR REPLACE VIEW trace_hosts AS
WITH captures AS (
        SELECT run, profile_id, machine, process_id, CASE WHEN clock = 'epoch' THEN start_ns END AS first_ns,
            coalesce(first_ns < max(first_ns + duration_ns) OVER earlier, false) AS overlaps_earlier
        FROM unique_profiles JOIN (SELECT DISTINCT profile_id, host AS machine FROM trace_planes) USING (profile_id)
        WINDOW earlier AS (
            PARTITION BY run, machine ORDER BY CASE WHEN clock = 'epoch' THEN start_ns END, profile_id
            ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
        )
    ), grouped AS (
        SELECT *, row_number() OVER in_order AS place,
            if(first_ns IS NULL, NULL, max(first_ns) FILTER (NOT overlaps_earlier) OVER in_order) AS together_since_ns
        FROM captures
        WINDOW in_order AS (PARTITION BY run, machine ORDER BY first_ns, profile_id)
    )
    SELECT run, profile_id,
        CASE
            WHEN NOT bool_or(overlaps_earlier) OVER (PARTITION BY run, machine) THEN machine
            WHEN bool_or(overlaps_earlier) OVER together AND count(DISTINCT process_id) OVER together < 2
                THEN concat_ws(' ', machine, '#' || place)
            ELSE nullif(concat_ws(' ', machine, 'pid ' || process_id), '')
        END AS host,
        machine, process_id, together_since_ns
    FROM grouped
    WINDOW together AS (PARTITION BY run, machine, together_since_ns);

-- One row per piece of work, each exactly once. `self_ns` is safe to sum within a `kind`.
CREATE OR REPLACE VIEW ops AS
SELECT run, source_id, profile_id, step, host, full_device AS device, op_name AS name, op_type,
        CASE WHEN role IN ('executor', 'launch', 'call') THEN 'host' ELSE role END AS kind,
        category, start_ns, clock, duration_ns,
        CASE WHEN role = 'call' THEN 0 ELSE duration_ns END AS self_ns,
        kernel_name, stream AS thread, NULL::VARCHAR AS hlo_op, NULL::UBIGINT AS program_id, node_index AS op_index,
        layer, phase, NULL::VARCHAR AS source_file, NULL::INTEGER AS source_line,
        flops, bytes_accessed, compute_type, NULL::BIGINT AS pooled_ns
    FROM node_stats
    WHERE role NOT IN ('duplicate', 'sync', 'other') AND op_name <> '_SOURCE'
        AND profile_id IN (SELECT profile_id FROM unique_profiles)
    UNION ALL
    SELECT run, source_id, profile_id, step, process, coalesce(device, plane), op_name, op_type, kind, category,
        coalesce(device_start_ns, start_ns), clock,
        CASE WHEN op_self_ps IS NOT NULL THEN (coalesce(device_duration_ps, duration_ps) + 500) // 1000 END,
        (op_self_ps + 500) // 1000,
        CASE WHEN kind IN ('kernel', 'copy') THEN coalesce(display_name, name) END,
        line, hlo_op, program_id, event_index,
        layer, phase, source_file, source_line,
        op_flops, op_bytes_accessed, compute_type, (op_pooled_ps + 500) // 1000
    FROM trace_events JOIN (SELECT profile_id, host AS process FROM trace_hosts) USING (profile_id)
    WHERE kind IS NOT NULL;

-- One row per profile and graph node. A timed row joins by `profile_id` and its op's name, and so does a cost node.
CREATE OR REPLACE VIEW profile_nodes AS
WITH own AS (
        SELECT DISTINCT profile_id, graph_id, role FROM graphs WHERE role = 'partition'
    ), whole AS (
        SELECT run, any_value(graph_id) AS graph_id, role FROM graphs
        WHERE role IN ('graph', 'meta_graph')
        GROUP BY run, role
        QUALIFY role = min(role) OVER (PARTITION BY run) AND count(DISTINCT graph_id) = 1
    ), chosen AS (
        SELECT run, source_id, profile_id, step, graph_id, role FROM profiles JOIN own USING (profile_id)
        UNION ALL
        SELECT run, source_id, profile_id, step, graph_id, role
        FROM profiles ANTI JOIN own USING (profile_id) JOIN whole USING (run)
        WHERE NOT (message_type IN ('ModelProto'))
    )
    SELECT run, source_id, profile_id, step, name, op AS op_type, device, graph_id, role
    FROM chosen JOIN graph_nodes USING (graph_id)
    WHERE function IS NULL;

-- One row per timed step, with its wall time. To join steps to their ops, use `step_spans` and `step_ops`.
CREATE OR REPLACE VIEW steps AS
WITH of_step_stats AS (
        SELECT run, source_id, profile_id, step, NULL::VARCHAR AS host, start_ns, clock, duration_ns, tag,
            NULL::VARCHAR AS machine, NULL::BIGINT AS process_id, true AS is_global_step, false AS is_inferred,
            step AS marked_step,
            coalesce(CASE WHEN clock = 'epoch' THEN start_ns / 1e9 END, wall_time) AS recorded_at,
            coalesce(
                distinct_ops >= 0.6 * nth_value(distinct_ops, typical_rank) OVER largest_first,
                true
            ) AS is_main
        FROM (
            SELECT *, least(3, (count(*) OVER (PARTITION BY run) + 1) // 2) AS typical_rank
            FROM unique_profiles
            WHERE timed_rows > 0 AND NOT (message_type IN ('XSpace', 'TraceJson'))
        )
        WINDOW largest_first AS (
            PARTITION BY run ORDER BY distinct_ops DESC ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING
        )
), of_traces AS (
        WITH named AS (
            SELECT * REPLACE (coalesce(is_inferred, false) AS is_inferred, coalesce(is_global_step, name NOT IN ('Profiled batch', 'Steps')) AS is_global_step),
                (regexp_replace(name, '[0-9]+', '', 'g'), is_main_program::VARCHAR) AS sort
            FROM (SELECT * EXCLUDE (host) FROM trace_steps) JOIN trace_hosts USING (run, profile_id)
        ), main_sorts AS (
            SELECT run, sort AS main_sort FROM named GROUP BY run, sort, is_inferred, is_main_program
            QUALIFY row_number() OVER (
                PARTITION BY run ORDER BY is_inferred, is_main_program DESC, sum(duration_ns) DESC, sort
            ) = 1
        )
        SELECT run, source_id, profile_id, step, host, start_ns, clock, duration_ns, name AS tag,
            machine, process_id, is_global_step, is_inferred,
            CASE WHEN NOT is_inferred THEN coalesce(marked_step, step) END AS marked_step,
            CASE WHEN NOT is_inferred THEN together_since_ns / 1e9 END AS recorded_at,
            sort IS NOT DISTINCT FROM main_sort AS is_main
        FROM named JOIN main_sorts USING (run)
)
    SELECT run, source_id, profile_id, step, host, start_ns, clock, duration_ns,
        coalesce(step IS NOT NULL AND recorded_at < max(recorded_at) OVER same_step, false)
            AND (is_global_step OR count(DISTINCT process_id) OVER same_step <> 1) AS is_superseded,
        is_main,
        CASE WHEN is_main THEN row_number() OVER in_order END AS main_index,
        is_inferred, marked_step, is_global_step
    FROM (FROM of_step_stats UNION ALL FROM of_traces)
    WINDOW same_step AS (PARTITION BY run, step, tag, machine),
        in_order AS (PARTITION BY run, host, is_main ORDER BY start_ns, step, profile_id);

-- The rows of `steps`, and one for each trace that has no steps. `USING (step_id)` joins it to `step_ops`.
CREATE OR REPLACE VIEW step_spans AS
SELECT p.run, p.source_id, profile_id,
        if(s.run IS NULL, p.step, s.step) AS step,
        hash(profile_id, s.step) AS step_id,
        s.host,
        if(s.run IS NULL, p.start_ns, s.start_ns) AS start_ns,
        if(s.run IS NULL, p.clock, s.clock) AS clock,
        if(s.run IS NULL, p.duration_ns, s.duration_ns) AS duration_ns,
        (message_type IN ('XSpace', 'TraceJson')) AS is_trace,
        s.run IS NULL AS is_whole_capture,
        coalesce(s.is_superseded, false) AS is_superseded,
        coalesce(s.is_main, false) AS is_main,
        s.main_index,
        coalesce(s.is_inferred, false) AS is_inferred
    FROM unique_profiles p LEFT JOIN steps s USING (profile_id)
    WHERE s.run IS NOT NULL OR is_trace;

-- `ops` with the key that joins each to its row of `step_spans`. Work between a trace's steps joins to none.
CREATE OR REPLACE VIEW step_ops AS
SELECT *, hash(profile_id, step) AS step_id FROM ops;

-- For each row of `step_spans`, a key that it shares with the same step of the run's other hosts.
CREATE OR REPLACE VIEW peer_steps AS
WITH spans AS (
        SELECT *, is_trace AND NOT is_whole_capture AND NOT is_superseded AS can_have_peers,
            is_inferred AND clock = 'epoch' AND duration_ns IS NOT NULL AS goes_by_time,
            dense_rank() OVER (PARTITION BY run, is_inferred ORDER BY host) = 1 AS is_first_host
        FROM step_spans
    ), by_time AS (
        SELECT step_id, if(is_first_host, start_ns, start_ns + duration_ns // 2) AS moment_ns,
            last_value(CASE WHEN is_first_host THEN {'id': step_id, 'end_ns': start_ns + duration_ns} END IGNORE NULLS)
                OVER (
                    PARTITION BY run
                    ORDER BY if(is_first_host, start_ns, start_ns + duration_ns // 2), NOT is_first_host
                    ROWS UNBOUNDED PRECEDING
                ) AS latest
        FROM spans
        WHERE goes_by_time
    )
    SELECT step_id,
        CASE
            WHEN moment_ns <= latest.end_ns THEN latest.id
            WHEN can_have_peers AND NOT is_inferred THEN hash(run, step, is_main, row_number() OVER (
                PARTITION BY run, host, step, is_main, can_have_peers ORDER BY start_ns, profile_id
            ))
            ELSE step_id
        END AS peer_id
    FROM spans LEFT JOIN by_time USING (step_id);

-- The time that busy shares are of, as intervals that do not overlap: a profile's steps, or else all of it.
CREATE OR REPLACE VIEW busy_windows AS
WITH by_steps AS (
        SELECT profile_id FROM busy_times WHERE step_busy_ns IS NOT NULL
        UNION SELECT profile_id FROM device_activities WHERE outside_steps_ns IS NOT NULL
    )
    SELECT run, profile_id, clock, greatest(start_ns, covered_until_ns) AS start_ns, end_ns, false AS is_whole_capture,
        hash(profile_id, step) AS step_id
    FROM (
        SELECT run, profile_id, step, clock, start_ns, start_ns + duration_ns AS end_ns,
            max(start_ns + duration_ns) OVER (
                PARTITION BY profile_id, clock ORDER BY start_ns, step ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
            ) AS covered_until_ns
        FROM trace_steps SEMI JOIN by_steps USING (profile_id) SEMI JOIN unique_profiles USING (profile_id)
    )
    WHERE end_ns > greatest(start_ns, covered_until_ns)
    UNION ALL
    SELECT run, profile_id, clock, start_ns, start_ns + duration_ns, (message_type IN ('XSpace', 'TraceJson')),
        hash(profile_id, if((message_type IN ('XSpace', 'TraceJson')), NULL, step))
    FROM unique_profiles ANTI JOIN by_steps USING (profile_id)
    WHERE start_ns + duration_ns IS NOT NULL;

-- The rows of `step_ops` that have a start and a duration, with what each keeps its device busy with.
CREATE OR REPLACE VIEW timed_ops AS
SELECT *, start_ns + duration_ns AS end_ns,
        CASE
            WHEN category IN ('collective', 'waiting') THEN category
            WHEN kind = 'copy' OR category IN ('copy', 'copy-start', 'copy-done', 'memset') THEN 'copy'
            WHEN self_ns = duration_ns THEN 'compute'
        END AS activity
    FROM step_ops
    WHERE start_ns IS NOT NULL AND duration_ns IS NOT NULL;

-- One row per execution of a collective on a device. Its kernels count as one, and so do its start and its done.
CREATE OR REPLACE VIEW collective_executions AS
WITH instructions AS (
        SELECT profile_id, program_id, name AS hlo_op, hlo_module, collective, message_bytes, group_size,
            replica_groups, CASE WHEN regexp_matches(opcode, '-(done|update)$') THEN operands[1] END AS continues
        FROM hlo_instructions
        WHERE collective IS NOT NULL
    ), parts AS (
        SELECT o.run, o.source_id, o.profile_id, o.step, host, device, kind, step_id, o.program_id, name, clock,
            start_ns, end_ns, own.hlo_module, own.message_bytes, own.group_size, own.replica_groups,
            coalesce(own.collective, op_type) AS op_type,
            coalesce(
                earlier.continues, own.continues,
                if(own.hlo_op IS NULL, regexp_replace(o.hlo_op, '-done(\.\d+)?$', '-start\1'), o.hlo_op)
            ) AS first_op,
            row_number() OVER (
                PARTITION BY step_id, device, kind, o.program_id, coalesce(o.hlo_op, name), kernel_name
                ORDER BY start_ns
            ) AS execution
        FROM timed_ops o
        LEFT JOIN instructions own USING (profile_id, program_id, hlo_op)
        LEFT JOIN instructions earlier
            ON (earlier.profile_id, earlier.program_id, earlier.hlo_op) = (o.profile_id, o.program_id, own.continues)
        WHERE category = 'collective'
        QUALIFY kind <> 'host' OR bool_and(kind = 'host') OVER (PARTITION BY o.profile_id)
    )
    SELECT run, source_id, profile_id, step, host, device, kind, step_id, any_value(hlo_module) AS hlo_module,
        program_id, first_op AS hlo_op, arg_min(name, start_ns) AS name, arg_min(op_type, start_ns) AS op_type,
        execution, any_value(message_bytes) AS message_bytes, any_value(group_size)::BIGINT AS group_size,
        any_value(replica_groups) AS replica_groups, clock, min(start_ns) AS start_ns, max(end_ns) AS end_ns
    FROM parts
    GROUP BY run, source_id, profile_id, step, host, device, kind, step_id, program_id, first_op,
        coalesce(first_op, parts.name), execution, clock;

-- `scalars`, with those marked that a restart made obsolete.
CREATE OR REPLACE VIEW marked_scalars AS
WITH restarts AS (
        SELECT run, wall_time, step FROM session_logs WHERE status = 'START'
        QUALIFY row_number() OVER (PARTITION BY run ORDER BY wall_time, record_index) > 1
    )
    SELECT *,
        row_number() OVER (PARTITION BY run, tag, step ORDER BY wall_time DESC, source_id, record_index DESC) > 1
        OR EXISTS (FROM restarts r WHERE r.run = s.run AND r.wall_time > s.wall_time AND r.step <= s.step)
        AS is_superseded
    FROM scalars s;

-- One row per node of a run's cost graphs, with its op type. `compute_cost` is safe to sum within a run. `_SOURCE` and
-- `_SINK` are left out.
CREATE OR REPLACE VIEW node_costs AS
WITH costs AS MATERIALIZED (
        SELECT run, name, device, max(compute_cost) AS compute_cost,
            max(temporary_memory_size + host_temp_memory_size + device_temp_memory_size) AS temporary_bytes,
            max(output_bytes) AS output_bytes
        FROM cost_nodes
        WHERE name NOT IN ('_SOURCE', '_SINK')
        GROUP BY run, name, device
), timed AS MATERIALIZED (
        SELECT run, name, 'timings' AS origin, CASE WHEN min(op_type) = max(op_type) THEN min(op_type) END AS agreed_type
        FROM (SELECT DISTINCT run, name, op_type FROM (
        SELECT run, profile_id, op_name AS name, op_type FROM node_stats
        WHERE role IN ('executor', 'launch', 'call', 'kernel') AND op_type <> ''
        UNION ALL
        SELECT run, profile_id, op_name, op_type FROM trace_events
        WHERE kind IN ('host', 'kernel') AND op_type <> ''
))
        GROUP BY run, name
), nodes AS MATERIALIZED (
        FROM costs LEFT JOIN (FROM timed UNION ALL FROM (
        WITH untimed AS MATERIALIZED (SELECT DISTINCT run, name FROM costs ANTI JOIN timed USING (run, name))
        SELECT run, name, arg_min(origin, place) AS origin, arg_min_null(agreed_type, place) AS agreed_type
        FROM (
            SELECT run, name, origin, list_position(['timings', 'partition', 'graph', 'meta_graph'], origin) AS place,
                CASE WHEN min(op_type) = max(op_type) THEN min(op_type) END AS agreed_type
            FROM (SELECT DISTINCT run, graph_id, origin FROM (
        SELECT run, profile_id, graph_id,
            CASE WHEN role IN ('partition', 'function_partition', 'post_optimization') THEN 'partition'
                WHEN role = 'meta_graph' THEN 'meta_graph'
                ELSE 'graph' END AS origin
        FROM graphs
))
            JOIN (SELECT graph_id, name, op AS op_type FROM graph_nodes WHERE function IS NULL AND op <> '')
                USING (graph_id)
            SEMI JOIN untimed USING (run, name)
            GROUP BY run, name, origin
        )
        GROUP BY run, name
)) USING (run, name)
    )
    SELECT run, name, device, coalesce(agreed_type, own_type) AS op_type, origin AS op_type_origin,
        compute_cost, temporary_bytes, output_bytes
    FROM nodes LEFT JOIN (
        WITH disputed AS (
            FROM nodes WHERE origin IS NOT NULL AND agreed_type IS NULL
        ), own AS (
            SELECT run, name, device, origin, profile_id
            FROM cost_nodes JOIN disputed USING (run, name, device, compute_cost)
        ), of_steps AS (
            SELECT *, 'timings' AS origin FROM (
        SELECT run, profile_id, op_name AS name, op_type FROM node_stats
        WHERE role IN ('executor', 'launch', 'call', 'kernel') AND op_type <> ''
        UNION ALL
        SELECT run, profile_id, op_name, op_type FROM trace_events
        WHERE kind IN ('host', 'kernel') AND op_type <> ''
) WHERE EXISTS (FROM disputed)
            UNION ALL
            SELECT run, profile_id, name, op, origin
            FROM (FROM (
        SELECT run, profile_id, graph_id,
            CASE WHEN role IN ('partition', 'function_partition', 'post_optimization') THEN 'partition'
                WHEN role = 'meta_graph' THEN 'meta_graph'
                ELSE 'graph' END AS origin
        FROM graphs
) WHERE EXISTS (FROM disputed)) JOIN graph_nodes USING (graph_id)
            WHERE function IS NULL AND op <> ''
        )
        SELECT run, name, device, CASE WHEN min(op_type) = max(op_type) THEN min(op_type) END AS own_type
        FROM of_steps JOIN own USING (run, profile_id, name, origin)
        GROUP BY run, name, device
) USING (run, name, device);

-- One row per span in which a model waited for tf.data, a queue or Grain. Spans can overlap, so take their union. One
-- with no step belongs to whichever steps it overlaps in time.
CREATE OR REPLACE VIEW input_waits AS
WITH of_tensorflow AS (
        FROM (
            SELECT run, source_id, profile_id, step, start_ns, duration_ns
            FROM node_stats
            WHERE role IN ('executor', 'launch') AND op_type IN ('IteratorGetNext', 'IteratorGetNextSync', 'IteratorGetNextAsOptional', 'QueueDequeue', 'QueueDequeueV2', 'QueueDequeueMany', 'QueueDequeueManyV2', 'QueueDequeueUpTo', 'QueueDequeueUpToV2')
            UNION ALL
            SELECT run, source_id, profile_id, step, start_ns, (duration_ps + 500) // 1000
            FROM trace_events
            WHERE (kind = 'host' AND op_type IN ('IteratorGetNext', 'IteratorGetNextSync', 'IteratorGetNextAsOptional'))
                OR name IN ('IteratorGetNextOp::DoCompute', 'IteratorGetNextAsOptionalOp::DoCompute')
        )
        WHERE start_ns IS NOT NULL AND duration_ns IS NOT NULL
        QUALIFY step IS NOT NULL OR count(step) OVER (PARTITION BY profile_id) = 0
), of_grain AS (
        WITH outermost AS MATERIALIZED (
            SELECT run, source_id, profile_id, line_index, start_ns, (duration_ps + 500) // 1000 AS duration_ns
            FROM trace_events
            WHERE kind = 'input' AND NOT starts_with(name, 'Iterator::') AND start_ns IS NOT NULL
            QUALIFY coalesce(start_ps >= max(start_ps + duration_ps) OVER (
                PARTITION BY profile_id, line_index ORDER BY start_ps, depth
                ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
            ), true)
        ), training_threads AS (
            SELECT profile_id, line_index
            FROM trace_events SEMI JOIN trace_steps USING (profile_id, event_index)
            WHERE profile_id IN (SELECT profile_id FROM outermost)
            UNION
            SELECT profile_id, line_index
            FROM (
                SELECT profile_id, line_index, start_ns FROM trace_events
                WHERE starts_with(name, 'PjitFunction') AND profile_id IN (SELECT profile_id FROM outermost)
            ) calls ASOF LEFT JOIN outermost USING (profile_id, line_index, start_ns)
            WHERE coalesce(calls.start_ns >= outermost.start_ns + duration_ns, true)
        )
        SELECT run, source_id, profile_id, NULL::BIGINT AS step, start_ns, duration_ns
        FROM outermost SEMI JOIN training_threads USING (profile_id, line_index)
)
    FROM (FROM of_tensorflow UNION ALL FROM of_grain)
    WHERE profile_id IN (SELECT profile_id FROM unique_profiles);

-- One row per accelerator of a run's traces and type of operand. A peak is null where the run's hosts differ in it.
CREATE OR REPLACE VIEW device_peaks AS
WITH stated AS (
        SELECT p.run, p.name AS device,
            nullif(max(coalesce(double_value, int64_value, try_cast(str_value AS DOUBLE))) FILTER (s.name = 'peak_teraflops_per_second'), 0) * 1e12 AS stated_flops,
            nullif(coalesce(max(coalesce(double_value, int64_value, try_cast(str_value AS DOUBLE))) FILTER (s.name = 'peak_hbm_bw_gigabytes_per_second') * 1e9, max(coalesce(double_value, int64_value, try_cast(str_value AS DOUBLE))) FILTER (s.name = 'memory_bandwidth')), 0)
                AS bandwidth,
            max(coalesce(double_value, int64_value, try_cast(str_value AS DOUBLE))) FILTER (s.name = 'core_count') AS cores, max(coalesce(double_value, int64_value, try_cast(str_value AS DOUBLE))) FILTER (s.name = 'clock_rate') * 1e3 AS hertz,
            max(coalesce(double_value, int64_value, try_cast(str_value AS DOUBLE))) FILTER (s.name = 'compute_cap_major')::BIGINT AS major, coalesce(max(coalesce(double_value, int64_value, try_cast(str_value AS DOUBLE))) FILTER (s.name = 'compute_cap_minor'), 0)::BIGINT AS minor,
            max(str_value) FILTER (s.name = 'device_vendor') AS stated_vendor
        FROM trace_planes p JOIN trace_plane_stats s USING (profile_id, plane_index)
        WHERE p.name LIKE '/device:%' AND profile_id IN (SELECT profile_id FROM unique_profiles)
        GROUP BY p.run, profile_id, plane_index, p.name
    ), hardware AS (
        SELECT *, lower(coalesce(stated_vendor, CASE WHEN major <> 9 THEN 'Nvidia' END)) AS vendor,
            if(stated_vendor = 'AMD' AND major = 9 AND minor = 0 AND cores = 120, 'gfx908',
                major || '.' || minor) AS capability
        FROM stated
    ), per_cycle AS (
        SELECT lower(vendor) AS vendor, capability, compute_type, flops, f16_flops
        FROM (VALUES ('Nvidia', '6.0', 'f32', 128, 256), ('Nvidia', '6.0', 'tf32', 128, 256), ('Nvidia', '6.0', 'bf16', 128, 256), ('Nvidia', '6.0', 'f16', 256, 256), ('Nvidia', '6.0', 'f8', NULL, 256), ('Nvidia', '6.0', 'int8', 512, 256), ('Nvidia', '6.0', 'f64', 64, 256), ('Nvidia', '7.0', 'f32', 128, 1024), ('Nvidia', '7.0', 'tf32', 128, 1024), ('Nvidia', '7.0', 'bf16', 128, 1024), ('Nvidia', '7.0', 'f16', 1024, 1024), ('Nvidia', '7.0', 'f8', NULL, 1024), ('Nvidia', '7.0', 'int8', 512, 1024), ('Nvidia', '7.0', 'f64', 64, 1024), ('Nvidia', '7.5', 'f32', 128, 1024), ('Nvidia', '7.5', 'tf32', 128, 1024), ('Nvidia', '7.5', 'bf16', 128, 1024), ('Nvidia', '7.5', 'f16', 1024, 1024), ('Nvidia', '7.5', 'f8', NULL, 1024), ('Nvidia', '7.5', 'int8', 2048, 1024), ('Nvidia', '7.5', 'f64', NULL, 1024), ('Nvidia', '8.0', 'f32', 128, 2048), ('Nvidia', '8.0', 'tf32', 1024, 2048), ('Nvidia', '8.0', 'bf16', 2048, 2048), ('Nvidia', '8.0', 'f16', 2048, 2048), ('Nvidia', '8.0', 'f8', NULL, 2048), ('Nvidia', '8.0', 'int8', 4096, 2048), ('Nvidia', '8.0', 'f64', 128, 2048), ('Nvidia', '8.6', 'f32', 256, 1024), ('Nvidia', '8.6', 'tf32', 256, 1024), ('Nvidia', '8.6', 'bf16', 512, 1024), ('Nvidia', '8.6', 'f16', 1024, 1024), ('Nvidia', '8.6', 'f8', NULL, 1024), ('Nvidia', '8.6', 'int8', 2048, 1024), ('Nvidia', '8.6', 'f64', NULL, 1024), ('Nvidia', '8.9', 'f32', 256, 1024), ('Nvidia', '8.9', 'tf32', 512, 1024), ('Nvidia', '8.9', 'bf16', 1024, 1024), ('Nvidia', '8.9', 'f16', 1024, 1024), ('Nvidia', '8.9', 'f8', 2048, 1024), ('Nvidia', '8.9', 'int8', 2048, 1024), ('Nvidia', '8.9', 'f64', NULL, 1024), ('Nvidia', '9.0', 'f32', 256, 4096), ('Nvidia', '9.0', 'tf32', 2048, 4096), ('Nvidia', '9.0', 'bf16', 4096, 4096), ('Nvidia', '9.0', 'f16', 4096, 4096), ('Nvidia', '9.0', 'f8', 8192, 4096), ('Nvidia', '9.0', 'int8', 8192, 4096), ('Nvidia', '9.0', 'f64', 256, 4096), ('Nvidia', '10.0', 'f32', 296, 8192), ('Nvidia', '10.0', 'tf32', 4096, 8192), ('Nvidia', '10.0', 'bf16', 8192, 8192), ('Nvidia', '10.0', 'f16', 8192, 8192), ('Nvidia', '10.0', 'f8', 16384, 8192), ('Nvidia', '10.0', 'int8', 16384, 8192), ('Nvidia', '10.0', 'f64', 148, 8192), ('AMD', 'gfx908', 'f32', 256, 1024), ('AMD', 'gfx908', 'tf32', 256, 1024), ('AMD', 'gfx908', 'bf16', 512, 1024), ('AMD', 'gfx908', 'f16', 1024, 1024), ('AMD', 'gfx908', 'f8', NULL, 1024), ('AMD', 'gfx908', 'int8', 1024, 1024), ('AMD', 'gfx908', 'f64', 64, 1024), ('AMD', '9.0', 'f32', 256, 1024), ('AMD', '9.0', 'tf32', 256, 1024), ('AMD', '9.0', 'bf16', 1024, 1024), ('AMD', '9.0', 'f16', 1024, 1024), ('AMD', '9.0', 'f8', NULL, 1024), ('AMD', '9.0', 'int8', 1024, 1024), ('AMD', '9.0', 'f64', 256, 1024), ('AMD', '9.4', 'f32', 256, 2048), ('AMD', '9.4', 'tf32', 1024, 2048), ('AMD', '9.4', 'bf16', 2048, 2048), ('AMD', '9.4', 'f16', 2048, 2048), ('AMD', '9.4', 'f8', 4096, 2048), ('AMD', '9.4', 'int8', 4096, 2048), ('AMD', '9.4', 'f64', 256, 2048), ('AMD', '9.5', 'f32', 256, 4096), ('AMD', '9.5', 'tf32', 256, 4096), ('AMD', '9.5', 'bf16', 4096, 4096), ('AMD', '9.5', 'f16', 4096, 4096), ('AMD', '9.5', 'f8', 8192, 4096), ('AMD', '9.5', 'int8', 8192, 4096), ('AMD', '9.5', 'f64', 128, 4096)) AS listed(vendor, capability, compute_type, flops, f16_flops)
    ), peaks AS (
        SELECT run, device, compute_type,
            coalesce(
                stated_flops * flops / f16_flops, nullif(cores * hertz * flops, 0),
                CASE WHEN device LIKE '/device:TPU%' OR compute_type IN ('f16', 'bf16') THEN stated_flops END
            ) AS flops,
            bandwidth * if(vendor = 'amd' AND bandwidth < CASE capability WHEN '9.4' THEN 4e12 WHEN '9.5' THEN 6e12 END, 2, 1) AS bytes
        FROM (SELECT *, unnest(['f32', 'tf32', 'bf16', 'f16', 'f8', 'int8', 'f64']) AS compute_type FROM hardware)
        LEFT JOIN per_cycle USING (vendor, capability, compute_type)
    )
    SELECT run, device, compute_type,
        CASE WHEN min(flops) = max(flops) THEN max(flops) END AS peak_flops_per_second,
        CASE WHEN min(bytes) = max(bytes) THEN max(bytes) END AS peak_bytes_per_second
    FROM peaks
    GROUP BY run, device, compute_type;

-- One row per run. Each label is a further column, named `label_KEY` if KEY alone would clash.
CREATE OR REPLACE VIEW runs AS
SELECT * FROM (
    SELECT run, sources, coalesce(profiles, 0) AS profiles, coalesce(timed_steps, 0) AS timed_steps,
        median_step_ns, started_at, coalesce(problems, 0) AS problems
    FROM (SELECT run, count(*) AS sources FROM sources GROUP BY run)
    LEFT JOIN (
        SELECT run, count(*) AS profiles, make_timestamp(min(coalesce(
            CASE WHEN clock = 'epoch' THEN start_ns // 1000 END,
            CASE WHEN wall_time BETWEEN 1e8 AND 1e10 THEN (wall_time * 1e6)::BIGINT END
        ))) AS started_at
        FROM unique_profiles GROUP BY run
    ) USING (run)
    LEFT JOIN (
        SELECT run, count(*) AS timed_steps, (median(duration_ns) FILTER (is_main))::BIGINT AS median_step_ns
        FROM steps GROUP BY run
    ) USING (run)
    LEFT JOIN (SELECT run, count(*) AS problems FROM problems WHERE severity <> 'note' GROUP BY run) USING (run)
    ) LEFT JOIN (SELECT run, (any_value(value) FILTER (key = 'commit'))::VARCHAR AS "commit", (any_value(value) FILTER (key = 'optimizer'))::VARCHAR AS "optimizer", (any_value(number) FILTER (key = 'width'))::BIGINT AS "width" FROM labels GROUP BY run) USING (run) ORDER BY run;
