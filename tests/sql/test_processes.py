"""Processes that trace at once are peers, and one that traces later is a restart. Times are microseconds."""

import pytest

from support.making import message, pick, rows
from support.tracing import BASE_NS, event, line, plane, trace

SECOND_NS = 10**9
HOSTS = "SELECT host, count(*) FILTER (NOT is_superseded) FROM steps GROUP BY host ORDER BY host"


def span(name, start, us, **stats):
    return event(name, 1000 * start, 1000 * us, **stats)


def recorded(events, pid=None, after_s=0, machine="vm"):
    own = plane("/host:CPU", line("python", *events), **({"process_id": pid} if pid else {}))
    return trace(own, base=BASE_NS + after_s * SECOND_NS, hostnames=[machine])


def training(work_us, marker="train"):
    """Each step's all-reduce ends at 80 whenever it began, and an update follows."""
    return [
        one
        for step, start in enumerate((0, 100, 200))
        for one in (
            span(marker, start, 90, step_num=step),
            span("mm:MatMul", start, work_us),
            span("sum:CollectiveReduceV2", start + work_us, 80 - work_us),
            span("update:Sub", start + 80, 10),
        )
    ]


@pytest.mark.parametrize(
    ("pids", "slow", "quick"),
    [((7, 8), "vm pid 7", "vm pid 8"), ((None, None), "vm #1", "vm #2"), ((1, 1), "vm #1", "vm #2")],
)
def test_two_processes_at_once_are_compared(lake, pids, slow, quick):
    lake.add(recorded([span("start", -5, 1), *training(70)], pids[0]), "run")
    lake.add(recorded(training(20), pids[1]), "run")
    assert rows(lake, HOSTS) == [(slow, 3), (quick, 3)]
    assert pick(lake.query("stragglers"), "host", "late_ns") == [(slow, 50_000), (quick, 0)]


def test_a_restart_of_both_supersedes_both(lake):
    for pid, after_s in ((1, 0), (2, 0), (3, 9), (4, 9)):
        lake.add(recorded(training(10 * pid), pid, after_s), "run")
    assert rows(lake, HOSTS) == [("vm pid 1", 0), ("vm pid 2", 0), ("vm pid 3", 3), ("vm pid 4", 3)]


@pytest.mark.parametrize(
    ("marker", "second_pid", "counted"), [("train", 1, 3), ("Profiled batch", 1, 6), ("Profiled batch", 2, 3)]
)
def test_only_one_process_that_numbers_batches_by_epoch_repeats_steps_without_a_restart(
    lake, marker, second_pid, counted
):
    lake.add(recorded(training(20, marker), 1), "run")
    lake.add(recorded(training(30, marker), second_pid, after_s=9), "run")
    assert rows(lake, HOSTS) == [("vm", counted)]


def unmarked(starts, us):
    return [
        one
        for start in starts
        for one in (span("train", start, 100, tf_function_call="notTraced-nonXla"), span("mm:MatMul", start, us))
    ]


def test_inferred_steps_of_two_machines_go_together_by_time_though_one_capture_began_later(lake):
    lake.add(recorded(unmarked((0, 100, 200, 300), 20), machine="a"), "run")
    lake.add(recorded(unmarked((200, 300), 50), machine="b"), "run")
    assert pick(lake.query("stragglers", warmup=0), "host", "steps", "late_ns") == [("b", 2, 30_000), ("a", 2, 0)]


def test_a_sparse_core_is_not_its_tensor_cores_peer(lake):
    def core(name, ops_line, ns):
        return plane(name, line(ops_line, event("%add.1 = f32[] add()", 0, ns, {"program_id": 1, "symbol_id": 1})))

    sparse = core("/device:TPU:0 SparseCore 0", "Sparse Core Ops", 10)
    lake.add(trace(core("/device:TPU:0", "XLA Ops", 90), core("/device:TPU:1", "XLA Ops", 95), sparse), "run")
    assert pick(lake.query("stragglers"), "device", "late_ns") == [("/device:TPU:1", 5), ("/device:TPU:0", 0)]


def scalar(tag, step, value, at_us):
    summary = {"value": [{"tag": tag, "simple_value": value}]}
    return message("Event", step=step, wall_time=BASE_NS / SECOND_NS + at_us / 1e6, summary=summary)


def test_an_epochs_loss_never_joins_to_batches(lake):
    lake.add(recorded(training(20)), "run")
    lake.add(scalar("epoch_loss", 1, 0.5, 0), "run")
    assert pick(lake.query("step_metrics"), "value") == [None] * 2
    answer = lake.query("step_metrics", tag="epoch_loss")
    assert pick(answer, "value") == [None] * 2
    assert "never joins" in answer.note


def test_a_batchs_loss_joins_by_time_where_the_numbers_count_within_an_epoch(lake):
    lake.add(recorded(training(20, "Profiled batch")), "run")
    for step, at_us in ((1, -900), (41, 95), (42, 195), (43, 285), (44, 900)):
        lake.add(scalar("batch_loss", step, step, at_us), "run")
    assert pick(lake.query("step_metrics"), "step", "value_step") == [(1, 42), (2, 43)]
