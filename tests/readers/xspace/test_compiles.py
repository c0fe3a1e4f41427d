"""Compiles and retraces, in the shapes that JAX's and TensorFlow's traces give them. Times are nanoseconds."""

import pytest

import tfarrow
from support.making import pick
from support.tracing import event, host, line, trace

COLUMNS = "function", "tracing_ns", "duration_ns", "is_recompile"
TF_MODULE = "a_inference_train_11__XlaMustCompile_true_"


def compiles(*lines):
    threads = (line(f"thread {place}", *events) for place, events in enumerate(lines))
    return pick(tfarrow.read(trace(host(*threads)))["trace_compiles"], *COLUMNS)


def jax_call(function, start, ns=10):
    return event(f"PjitFunction({function})", start, ns), event("PjRtCpuExecutable::Execute", start + ns - 2, 1)


def jax_compile(start, ns):
    return event("lower_sharding_computation", start - 5, 4), event("backend_compile_and_load", start, ns)


def tf_call(start, ns, how, count):
    return event("train", start, ns, tf_function_call=how, tracing_count=count)


def test_a_compile_counts_once_and_all_of_its_call_before_it_is_tracing():
    runtime = event("PjRtCpuClient::Compile", 31, 48), event("CpuCompiler::RunBackend", 40, 30)
    assert compiles([*jax_call("f", 0, 100), *jax_compile(30, 50)], runtime) == [("f", 30, 50, False)]


def test_a_function_that_has_run_is_recompiled_but_not_one_that_was_only_traced_inside_another():
    first = [*jax_call("f", 0, 100), event("PjitFunction(g)", 5, 5), *jax_compile(30, 50)]
    later = [*jax_call("g", 200, 100), *jax_compile(230, 50), *jax_call("f", 400, 100), *jax_compile(430, 50)]
    assert [(one[0], one[-1]) for one in compiles([*first, *later])] == [("f", False), ("g", False), ("f", True)]


def test_a_second_lambda_is_not_known_to_be_the_first():
    first, second = ([*jax_call("<lambda>", start, 100), *jax_compile(start + 30, 50)] for start in (0, 200))
    assert [one[-1] for one in compiles([*first, *second])] == [False, None]


@pytest.mark.parametrize(
    ("second_step", "further_calls", "is_recompile"), [("train", 0, True), ("train", 1, None), ("eval", 0, None)]
)
def test_a_lambda_is_recompiled_if_it_takes_the_place_of_one_in_the_loop(second_step, further_calls, is_recompile):
    first = event("train", 0, 100, step_num=1, _r=1), *jax_call("<lambda>", 10)
    second = event(second_step, 200, 200, step_num=2, _r=1), *jax_call("<lambda>", 210, 100), *jax_compile(240, 50)
    assert [one[-1] for one in compiles([*first, *second, *jax_call("<lambda>", 350) * further_calls])] == [
        is_recompile
    ]


def test_a_compile_during_anothers_tracing_is_not_counted_in_that():
    events = *jax_call("f", 0, 200), *jax_call("ones", 10, 50), *jax_compile(20, 30), *jax_compile(100, 90)
    assert compiles(events) == [("ones", 10, 30, False), ("f", 50, 90, False)]


def test_compiling_ahead_of_time_is_named_by_the_module():
    backend = event("CpuCompiler::RunBackend", 20, 10, shared={"name": "jit_train_step"})
    assert compiles(jax_compile(10, 50), [backend]) == [("train_step", 5, 50, False)]


def test_a_program_from_jaxs_cache_is_only_traced():
    assert compiles([*jax_call("f", 0, 50), event("lower_sharding_computation", 10, 20)]) == [("f", 30, 0, False)]


def test_a_first_call_that_creates_variables_traces_twice_and_is_no_retrace():
    first = tf_call(0, 100, "traced-nonXla", 2), *(event("tf.function-graph_building", at, 30) for at in (5, 40))
    again = tf_call(200, 100, "traced-nonXla", 3), event("tf.function-graph_building", 205, 30)
    assert compiles([*first, *again]) == [("train", 70, 0, False), ("train", 35, 0, True)]


def tf_compile(start):
    """From the first pass to the end of the backend, it takes 600."""
    return [
        event("__inference_train_11:__inference_train_11", start, 710),
        event(f"sharding-removal ({TF_MODULE})", start + 100, 50),
        event(f"HLO passes after layout assignment ({TF_MODULE})", start + 160, 40),
        event("CpuCompiler::RunBackend", start + 200, 500),
    ]


def test_tensorflows_passes_and_backend_are_one_compile():
    events = tf_call(0, 1000, "traced-xla", 1), event("tf.function-graph_building", 5, 30), *tf_compile(50)
    assert compiles(events) == [("train", 150, 600, False)]


def test_slow_steps_blames_a_recompile_and_not_the_op_that_it_ran_in(lake):
    events = []
    for step in range(7):
        start, is_slow = 1000 * step, step == 4
        events += [event("step", start, 720 if is_slow else 20, step_num=step)]
        events += [tf_call(start, 715 if is_slow else 15, "notTraced-xla", 1)]
        events += tf_compile(start) if is_slow else [event("__inference_train_11:__inference_train_11", start, 10)]
    lake.add(trace(host(line("python", *events))), "run")
    assert pick(lake.query("compiles"), "step", "duration_ns", "is_recompile", "offset_ns") == [(4, 600, True, 4000)]
    assert pick(lake.query("slow_steps"), "step", "name", "kind", "excess_share") == [
        (4, "recompile of train", "compile", 1)
    ]
