"""Busy shares, and the causes of the rest. Times are nanoseconds."""

import shutil
import warnings
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tfarrow
from support.compiled import tpu, tpu_op
from support.making import GPU, ROOT, op, pick, step
from support.tracing import event, host, line, plane, trace


def marker(number, start, ns):
    return event("train", start, ns, step_num=number)


def launch(number, until):
    return event("cuLaunchKernel", until - 1, 1, correlation_id=number)


def kernel(number, start, ns, name="gemm"):
    return event(name, start, ns, correlation_id=number, kernel_details="regs:8")


def on_gpus(python, *streams):
    gpus = [plane(f"/device:GPU:{index}", line("Stream #1", *events)) for index, events in enumerate(streams)]
    return trace(host(line("python", *python)), *gpus)


def causes(lake, device="/device:GPU:0"):
    return {
        cause: ns for name, cause, ns in pick(lake.query("idle_time"), "device", "cause", "idle_ns") if name == device
    }


def test_both_busy_shares_are_of_the_steps_time_and_work_outside_them_is_set_apart(lake):
    python = [launch(0, 5), marker(1, 100, 100), launch(1, 160), marker(2, 900, 100), launch(2, 960)]
    lake.add(on_gpus(python, [kernel(0, 95, 10), kernel(1, 160, 40), kernel(2, 960, 35)]), "run")
    columns = "busy_ns", "busy_share", "outside_steps_ns"
    assert pick(lake.query("device_activity"), *columns, "idle_ns") == [(80, 0.4, 5, 120)]
    assert pick(lake.sql("FROM device_activities"), "busy_ns", "outside_steps_ns") == [(80, 5)]
    assert pick(lake.query("device_time", warmup=0), *columns, "wall_ns") == [(80, 0.4, 5, 200)]
    assert pick(lake.query("device_time"), *columns, "wall_ns") == [(35, 0.35, 50, 100)]


def test_each_cause_on_the_host(lake):
    python = [
        marker(1, 0, 200),
        event("next:IteratorGetNext", 0, 50),
        event("DevicePutWithSharding", 50, 7),
        event("backend_compile", 60, 100),
        launch(1, 180),
    ]
    lake.add(on_gpus(python, [kernel(1, 184, 16)]), "run")
    assert causes(lake) == {"compile": 100, "input": 50, "host": 23, "transfer": 7, "queued": 4}
    assert pick(lake.query("idle_time"), "share", "wall_share", "per_step_ns")[0] == (100 / 184, 0.5, 100)


@pytest.mark.parametrize(
    ("choice", "expected"),
    [
        ({"warmup": 0, "step_kind": "*"}, [("compile", 400, 100), ("host", 120, 30)]),
        ({"warmup": 0}, [("compile", 400, 133), ("host", 90, 30)]),
        ({}, [("host", 60, 30)]),
        ({"warmup": 9}, [("host", 30, 30)]),
    ],
)
def test_the_warm_up_and_evaluation_are_left_out_by_default(lake, choice, expected):
    python = [marker(1, 0, 500), event("backend_compile", 0, 400), marker(2, 500, 100), marker(3, 600, 100)]
    python.append(event("eval", 700, 100, step_num=4))
    starts = dict(enumerate((430, 530, 630, 730)))
    python += [launch(number, start) for number, start in starts.items()]
    lake.add(on_gpus(python, [kernel(number, start, 70) for number, start in starts.items()]), "run")
    assert pick(lake.query("idle_time", **choice), "cause", "idle_ns", "per_step_ns") == expected


def test_a_warm_up_can_be_a_profile_of_its_own(lake):
    for number, wait in enumerate((900, 60)):
        at = 1000 * number
        kernels = [op("mm:MatMul", start=at + wait, us=40)]
        lake.add(step(op("next", "IteratorGetNext", at, wait), devices=[(f"{GPU}/stream:all", kernels)]), "run", number)
    assert pick(lake.query("idle_time", warmup=0), "cause", "per_step_ns") == [("input", 480_000)]
    assert pick(lake.query("idle_time"), "cause", "per_step_ns") == [("input", 60_000)]


def test_a_wait_for_input_is_not_blamed_once_the_next_kernel_is_launched(lake):
    python = [marker(1, 0, 100), launch(1, 1), event("next:IteratorGetNext", 1, 99)]
    lake.add(on_gpus(python, [kernel(1, 21, 50)]), "run")
    assert causes(lake) == {"input": 29, "queued": 20, "host": 1}


def test_a_device_that_finishes_early_waits_for_its_peer_only_while_that_works(lake):
    lake.add(on_gpus([marker(1, 0, 50), launch(1, 1), launch(2, 40)], [kernel(1, 1, 9)], [kernel(2, 40, 60)]), "run")
    assert causes(lake) == {"peer": 60, "host": 31}


def test_a_launched_collective_that_has_not_begun_waits_for_a_peer(lake):
    lake.add(on_gpus([marker(1, 0, 9), launch(1, 1)], [kernel(1, 31, 9, "ncclDevKernel_AllReduce")]), "run")
    assert causes(lake) == {"peer": 30, "host": 1}


def test_the_host_is_not_blamed_for_a_kernel_whose_launch_is_missing(lake):
    lake.add(on_gpus([marker(1, 0, 100), launch(1, 1)], [kernel(1, 1, 9), kernel(2, 50, 50)]), "run")
    assert causes(lake) == {"unknown": 40, "host": 1}


def test_a_tpu_is_idle_while_it_waits_though_a_loop_is_running(lake):
    ops = [
        tpu_op("while.1", "while", 0, 100),
        tpu_op("infeed.1", "infeed", 0, 30),
        tpu_op("fusion.1", "loop fusion", 30, 35),
        tpu_op("outfeed.1", "outfeed", 70, 10),
        tpu_op("call-done.1", "async-done", 80, 20),
    ]
    lake.add(trace(tpu(*ops)), "run")
    assert pick(lake.query("device_activity"), "busy_ns", "compute_ns", "waiting_ns", "idle_ns") == [(40, 35, 60, 60)]
    assert pick(lake.query("device_time"), "busy_share") == [0.4]
    assert causes(lake, "/device:TPU:0") == {"input": 30, "async_op": 20, "host": 10}


def test_a_tpu_waits_for_the_host_until_its_program_is_enqueued(lake):
    python = line("python", marker(1, 0, 50), event("DoEnqueueProgram", 39, 1, run_id=7, queue_id=0, device_ordinal=0))
    ops = line("XLA Ops", tpu_op("a", "loop fusion", 45, 10), tpu_op("b", "loop fusion", 57, 3))
    modules = line("XLA Modules", event("jit_f(1)", 45, 15, run_id=7, queue_id=0))
    lake.add(trace(host(python), plane("/device:TPU:0", modules, ops)), "run")
    assert causes(lake, "/device:TPU:0") == {"host": 40, "queued": 7}


def test_rocms_blit_kernels_are_copying(lake):
    kernels = kernel(1, 0, 30, "__amd_rocclr_copyBuffer.kd"), kernel(2, 30, 5, "__amd_rocclr_fillBufferAligned.kd")
    lake.add(on_gpus([], [*kernels, kernel(3, 40, 10)]), "run")
    assert pick(lake.query("device_activity"), "copy_ns", "compute_ns") == [(35, 10)]
    assert pick(lake.query("transfers"), "kind", "transfers", "duration_ns") == [("copy", 1, 30)]


def test_a_gpu_of_step_stats_is_idle_until_its_first_kernel(lake):
    on_gpu = [(GPU, [op("mm", "MatMul", 60, 1)]), ("/device:GPU:0/stream:all", [op("mm:MatMul", start=63, us=37)])]
    lake.add(step(op("next", "IteratorGetNext", 0, 60), devices=on_gpu), "run")
    assert pick(lake.query("device_activity"), "busy_share") == [0.37]
    assert causes(lake, GPU) == {"input": 60_000, "queued": 2000, "host": 1000}


def test_an_older_readers_trace_has_shares_of_its_steps_and_advice_to_refresh(tmp_path):
    lake = tfarrow.Lake(shutil.copytree(ROOT / "tests" / "lakes" / "version-1-examples", tmp_path / "lake"))
    answer = lake.query("device_time", run="tf2")
    assert set(pick(answer, "wall_ns")) == {sum(pick(lake.query("step_times", run="tf2", warmup=1), "duration_ns"))}
    assert "--refresh" in answer.note


SPAN = st.tuples(st.integers(1, 60), st.integers(0, 20))
KERNELS = st.tuples(SPAN, st.sampled_from(["gemm", "ncclDevKernel", "MemcpyH2D"]), st.none() | st.integers(1, 60))
HOST_SPANS = st.tuples(st.sampled_from(["next:IteratorGetNext", "backend_compile", "DevicePut"]), SPAN)
CAPTURES = st.tuples(
    st.lists(SPAN, max_size=3),
    st.lists(HOST_SPANS, max_size=3),
    st.lists(st.lists(KERNELS, min_size=1, max_size=5), min_size=1, max_size=2),
)


def generated(markers, host_spans, gpus):
    python = [marker(number, *span) for number, span in enumerate(markers)]
    python += [event(name, *span) for name, span in host_spans]
    streams = [[] for _ in gpus]
    for stream, kernels in zip(streams, gpus, strict=True):
        for span, name, launched in kernels:
            stream.append(kernel(len(python), *span, name))
            python.append(launch(len(python), launched) if launched else event("other", *span))
    return on_gpus(python, *streams)


@settings(max_examples=max(settings.default.max_examples // 20, 2))  # each is a dozen captures
@given(st.lists(CAPTURES, min_size=12, max_size=12).filter(lambda some: some[0] != some[1]))
def test_the_causes_add_up_to_the_idle_time(tmp_path_factory, captures):
    lake = tfarrow.Lake(tmp_path_factory.mktemp("idle") / "lake")
    folder = tmp_path_factory.mktemp("traces")
    for number, capture in enumerate(captures):
        (folder / str(number)).mkdir()
        (folder / str(number) / "h.xplane.pb").write_bytes(generated(*capture).SerializeToString())
    with warnings.catch_warnings(action="ignore", category=tfarrow.TfarrowWarning):
        lake.convert(folder)
    explained = Counter()
    for run, device, ns in pick(lake.query("idle_time"), "run", "device", "idle_ns"):
        explained[run, device] += ns
    activity = pick(lake.query("device_activity", warmup=1), "run", "device", "idle_ns")
    assert explained == {(run, device): ns for run, device, ns in activity if ns}
