"""Where a trace marks no steps, the turns of its loop are the steps. Times are nanoseconds."""

from itertools import count

import pytest

import tfarrow
from support.making import FIXTURES, pick, rows
from support.tracing import BASE_NS, event, host, line, plane, trace

SPANS = f"SELECT step, start_ns - {BASE_NS}, duration_ns FROM steps ORDER BY step"

pytestmark = pytest.mark.filterwarnings("ignore:.*CUDA or HIP graphs")


def on_a_gpu(*calls, others=()):
    """Each call is a function, its start and its kernel's duration. It takes 10, and its kernel starts as it ends."""
    launches, kernels = [], []
    for number, (function, start, ns) in enumerate(calls):
        launches += [
            event(f"PjitFunction({function})", start, 10),
            event("PjRtLoadedExecutable::Execute", start + 1, 8),
            event("cuLaunchKernel", start + 2, 1, correlation_id=number),
        ]
        stats = {"correlation_id": number, "kernel_details": "regs:8", "hlo_module": f"jit_{function}"}
        kernels += [event(function, start + 10, ns, **stats)] if ns else []
    return trace(host(line("python", *launches, *others)), plane("/device:GPU:0", line("Stream #1", *kernels)))


def in_turn(*functions, **durations):
    return on_a_gpu(*((function, 1000 * place, durations[function]) for place, function in enumerate(functions)))


def steps_of_ops(space):
    events = tfarrow.read(space)["trace_events"].sort_by("start_ps")
    return [step for step, kind in pick(events, "step", "kind") if kind]


def names(space):
    found = tfarrow.read(space).get("trace_steps")
    return [] if found is None else pick(found, "name")


def test_a_step_begins_when_the_one_before_it_ends_and_the_first_gets_the_usual_lead(lake):
    lake.add(on_a_gpu(("f", 500, 60), ("f", 600, 60), ("f", 700, 60), others=[event("setup", 0, 5)]), "run")
    assert rows(lake, SPANS) == [(0, 470, 100), (1, 570, 100), (2, 670, 100)]
    assert rows(lake, "SELECT DISTINCT is_inferred, is_main, marked_step FROM steps") == [(True, True, None)]


def test_a_step_holds_its_wait_for_input_however_long_the_first_is(lake):
    waits = [event("IteratorGetNextOp::DoCompute", start, ns) for start, ns in ((0, 495), (575, 20), (675, 20))]
    stage = event("Iterator::Prefetch", 5, 480)
    lake.add(on_a_gpu(("f", 500, 60), ("f", 600, 60), ("f", 700, 60), others=[*waits, stage]), "run")
    assert pick(lake.query("input_wait"), "step", "wait_ns") == [(0, 495), (1, 20), (2, 20)]
    assert rows(lake, SPANS)[0] == (0, 0, 570)


def test_small_programs_belong_to_the_run_that_they_lead_up_to_and_set_up_to_none():
    space = in_turn("init", "split", "train", "split", "train", "split", "train", init=5, split=5, train=100)
    assert steps_of_ops(space) == [None, 0, 0, 1, 1, 2, 2]


def test_a_program_that_the_loop_calls_last_belongs_to_the_run_before_it():
    assert steps_of_ops(in_turn(*["grad", "update"] * 3, grad=100, update=30)) == [0, 0, 1, 1, 2, 2]


def test_evaluation_has_steps_of_its_own_which_are_not_main_however_long_they_wait(lake):
    calls = [("train", 200 * place, 100) for place in range(5)]
    lake.add(on_a_gpu(*calls, ("evaluate", 9000, 50), ("evaluate", 19000, 50), ("train", 20000, 100)), "run")
    assert rows(lake, "SELECT step FROM steps WHERE NOT is_main ORDER BY step") == [(5,), (6,)]


def test_one_long_run_that_sets_up_is_not_the_main_program():
    space = in_turn("init", "train", "train", "train", init=900, train=100)
    assert pick(tfarrow.read(space)["trace_steps"], "is_main_program") == [False, True, True, True]


def test_a_single_run_is_a_step_though_a_tiny_program_repeats():
    assert names(in_turn("add", "add", "train", add=1, train=500)) == ["train"]


def test_ops_that_jax_runs_one_by_one_make_no_steps_but_a_loop_that_times_one_does():
    assert names(in_turn(*["matmul", "add", "tanh"] * 3, matmul=100, add=5, tanh=5)) == []
    assert names(in_turn("matmul", "matmul", matmul=100)) == ["matmul", "matmul"]


def test_a_frame_around_the_loop_passes_no_step_to_what_follows_it():
    others = event("$train.py:1 main", 1, 900), event("save:SaveV2", 800, 5)
    assert steps_of_ops(on_a_gpu(("f", 10, 60), ("f", 100, 60), others=others)) == [0, 1, None]


def test_a_call_whose_work_the_trace_lacks_has_no_duration(lake):
    with pytest.warns(tfarrow.TfarrowWarning, match="durations are null"):
        lake.add(on_a_gpu(("f", 0, 60), ("f", 100, 60), ("f", 200, 0)), "run")
    assert rows(lake, "SELECT duration_ns FROM steps ORDER BY step") == [(70,), (100,), (None,)]


def test_keras_evaluates_under_the_name_that_it_trains_under_and_retraces_for_a_last_batch():
    starts = count(step=1000)

    def call(concrete, scope):
        start = next(starts)
        return [
            event("one_step_on_data", start, 900, tf_function_call="notTraced-nonXla"),
            event(f"EagerLocalExecute: __inference_one_step_on_data_{concrete}", start + 1, 800),
            *(event(f"{scope}/op{place}:Add", start + 10 * place + 10, 5) for place in range(9)),
        ]

    calls = [call(concrete, "net" if concrete == 3 else "gradient_tape/net") for concrete in (1, 1, 2, 3, 3, 1, 1)]
    found = tfarrow.read(trace(host(line("python", *(one for some in calls for one in some)))))["trace_steps"]
    assert pick(found, "is_main_program") == [True, True, True, False, False, True, True]


@pytest.mark.parametrize(
    ("function", "updates", "batches"),
    [("multi_step_on_iterator", 0, 3), ("own_loop", 3, 3), ("accumulating", 1, 1)],
)
def test_a_loop_of_tensorflow_is_over_batches_if_keras_made_it_or_each_trip_updates(function, updates, batches):
    def call(start):
        ops = ["net/dense/MatMul:MatMul", "net/rnn/cell/MatMul:MatMul", "net/rnn/cell/MatMul:MatMul"] * 3
        ops += ["SGD/update:ResourceApplyGradientDescent"] * updates
        yield event(function, start, 900, tf_function_call="notTraced-nonXla")
        yield event(f"EagerLocalExecute: __inference_{function}_1", start + 1, 800)
        yield from (event(name, start + 10 * place + 10, 5) for place, name in enumerate(ops))

    found = tfarrow.read(trace(host(line("python", *call(0), *call(1000)))))["trace_steps"]
    assert pick(found, "batches") == [batches] * 2


def test_queued_runs_on_a_cpu_go_to_their_calls_in_order(lake):
    calls = [
        one
        for start in (0, 20, 40)
        for one in (event("PjitFunction(jit(f))", start, 9), event("PjRtCpuExecutable::Execute", start + 1, 4))
    ]
    wake = event("Record", 2, _p=1, _pt=15)
    task = event("ThreadpoolListener::StartRegion", 5, _c=1, _ct=15)
    runs = [event("dot", 10 + 100 * run, 100, hlo_op="dot", hlo_module="jit_f", run_id=run) for run in range(3)]
    stop = event("ThreadpoolListener::StopRegion", 400)
    lake.add(trace(host(line("python", *calls, wake), line("pool", task, *runs, stop))), "run")
    assert rows(lake, SPANS) == [(0, 0, 110), (1, 110, 100), (2, 210, 100)]


def gpu_alone(index, *kernels):
    stats = {"kernel_details": "regs:8", "hlo_module": "jit_f", "hlo_op": "command_buffer_1"}
    return plane(
        f"/device:GPU:{index}", line("Stream #1", *(event(name, start, 5, **stats) for name, start in kernels))
    )


def runs_of_a_graph(*starts):
    """Each has a loop of two trips."""
    kernels = "first", "body", "body", "body", "last"
    return [(name, start + 10 * place) for start in starts for place, name in enumerate(kernels)]


def test_without_calls_a_gpus_run_begins_where_its_kernels_come_round_again():
    assert steps_of_ops(trace(gpu_alone(0, *runs_of_a_graph(0, 100)))) == [0] * 5 + [1] * 5


def test_a_run_that_the_capture_cut_at_its_start_is_no_step():
    assert steps_of_ops(trace(gpu_alone(0, *runs_of_a_graph(0, 100, 200)[3:]))) == [None] * 2 + [0] * 5 + [1] * 5


def test_a_second_gpus_runs_go_with_the_firsts(lake):
    lake.add(trace(gpu_alone(0, *runs_of_a_graph(0, 100, 200)), gpu_alone(1, *runs_of_a_graph(110, 210))), "run")
    assert rows(lake, "SELECT step, count(DISTINCT device) FROM ops GROUP BY 1 ORDER BY 1") == [(0, 1), (1, 2), (2, 2)]


def test_without_calls_a_tpus_modules_are_the_runs():
    starts = {"jit_split(1)": (0, 100), "jit_train(2)": (10, 110)}
    modules = [event(name, start, 50 if "train" in name else 2) for name in starts for start in starts[name]]
    shared = {"program_id": 1, "symbol_id": 1}
    ops = [event("%add.1 = f32[] add()", start, 1, shared) for start in (0, 10, 100, 110)]
    space = trace(plane("/device:TPU:0", line("Steps"), line("XLA Modules", *modules), line("XLA Ops", *ops)))
    assert names(space) == ["split+train", "split+train"]
    assert steps_of_ops(space) == [0, 0, 1, 1]


def test_newer_marked_steps_stand_for_the_run_and_no_inferred_step_is_superseded(lake):
    for later in (0, 10**9):
        space = in_turn("train", "train", train=100)
        space.planes[-1].stats[0].int64_value += later
        lake.add(space, "run")
    lake.add(trace(host(line("main", event("train", 0, 5, step_num=0))), base=BASE_NS + 10**10), "run")
    found = rows(lake, "SELECT is_inferred, is_superseded, count(*) FROM steps GROUP BY ALL ORDER BY ALL")
    assert found == [(False, False, 1), (True, False, 4)]
    assert rows(lake, "SELECT is_inferred FROM measured_steps()") == [(False,)]


def test_diff_compares_inferred_steps(lake):
    for run, ns in (("base", 100_000), ("slow", 500_000)):
        lake.add(on_a_gpu(*(("f", (ns + 10) * place, ns) for place in range(6))), run)
    assert pick(lake.diff("base", "slow"), "name", "verdict")[0] == ("step time", "slower")


@pytest.mark.parametrize("recording", ["flax_remat", "keras_shared", "keras_tape"])
def test_a_real_trace_without_its_markers_gives_each_op_the_step_that_they_did(recording):
    recorded = next((FIXTURES / recording).rglob("*.xplane.pb")).read_bytes()
    marked, inferred = steps_of_ops(recorded), steps_of_ops(recorded.replace(b"step_num", b"disabled"))
    pairs = {pair for pair in zip(marked, inferred, strict=True) if pair[0] is not None}
    assert len(pairs) > 3
    assert [step for _, step in sorted(pairs)] == list(range(len(pairs)))
