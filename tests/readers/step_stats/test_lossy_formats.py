"""Timelines and tfprof profiles."""

import gzip
import json

import pytest

import tfarrow
from support.making import CPU, EPOCH_US, FIXTURES, GPU, message, parsed, pick, rows, save

ONE_STEP = FIXTURES / "one_step"
NODES = parsed("RunMetadata", ONE_STEP / "metadata.pb").step_stats.dev_stats[0].node_stats
TIMELINE = (ONE_STEP / "timeline.json").read_text()


def timeline(*devices):
    """Each device is a name and its rows, and each row a name, a type, a start and a duration."""
    events = []
    for pid, (device, ops) in enumerate(devices):
        events.append({"ph": "M", "name": "process_name", "pid": pid, "args": {"name": f"{device} Compute"}})
        for name, type_, start, duration in ops:
            times = {"ts": EPOCH_US + start, "dur": duration, "tid": 3}
            events.append(
                {"ph": "X", "cat": "Op", "name": type_, "pid": pid, "args": {"name": name, "op": type_}, **times}
            )
    return json.dumps({"traceEvents": events}).encode()


@pytest.mark.parametrize(
    "saved",
    [
        TIMELINE.encode(),
        TIMELINE.encode("utf-16"),
        gzip.compress(TIMELINE.encode()),
        json.dumps(TIMELINE).encode(),
        json.dumps(json.loads(TIMELINE)["traceEvents"]).encode(),
    ],
    ids=["plain", "UTF-16", "gzip", "encoded twice", "bare array"],
)
def test_a_real_timeline_has_the_steps_rows_and_null_for_what_it_lost(saved):
    found = tfarrow.read(saved)["node_stats"]
    expected = sorted((node.node_name, node.all_start_micros * 1000, node.all_end_rel_micros * 1000) for node in NODES)
    assert sorted(pick(found, "node_name", "start_ns", "duration_ns")) == expected
    assert set(pick(found, "all_start_nanos", "op_end_rel_micros", "compute_ns", "thread_id", "timeline_label")) == {
        (None,) * 5
    }


def test_a_real_tfprof_profile_has_the_steps_ops():
    found = tfarrow.read(ONE_STEP / "tfprof.pb")["node_stats"]
    expected = sorted(
        (node.node_name, max(node.op_end_rel_micros, 1), None, 1) for node in NODES if node.node_name != "_SOURCE"
    )
    assert sorted(pick(found, "node_name", "op_end_rel_micros", "all_end_rel_micros", "step")) == expected
    assert dict(pick(found, "node_name", "op_type"))["_arg_features_0_0"] is None


def test_tfprof_has_a_profile_for_each_step_and_tells_kernels_from_launches(lake):
    def ran(start):
        times = {"times": [{"int64_values": [EPOCH_US + start, 2 + start]}]}
        return {"cpu_execs": {GPU.lower(): times}, "accelerator_execs": {"/device:gpu:0/stream:all": times}}

    nodes = {"1": {"name": "mm", "op": "MatMul", "execs": {"7": ran(0), "9": ran(5)}}}
    lake.add(message("tfprof.ProfileProto", nodes=nodes), "run")
    assert rows(lake, "SELECT step, kind, device, op_type, self_ns FROM ops ORDER BY ALL") == [
        (step, kind, GPU, "MatMul", ns) for step, ns in ((7, 2000), (9, 7000)) for kind in ("host", "kernel")
    ]


@pytest.mark.parametrize(
    ("files", "used"),
    [(["tfprof.pb", "timeline.json", "metadata.pb"], "RunMetadata"), (["tfprof.pb", "timeline.json"], "Timeline")],
)
def test_a_step_beside_its_lossy_copies_counts_once(lake, files, used):
    lake.convert([ONE_STEP / name for name in files])
    assert rows(lake, "SELECT count(DISTINCT source_id) FROM node_stats") == [(len(files),)]
    assert rows(lake, "SELECT message_type, count(*) FROM ops JOIN profiles USING (profile_id) GROUP BY 1") == [
        (used, len(NODES) - 1)
    ]


def test_a_copy_that_lost_its_mark_is_known_by_its_span(lake):
    kernel, copy = ("mm", "MatMul", 5, 70), ("x", "_Send#id=7,device=/job", 1, 2)
    streams = ("/gpu:0 (M)/context#0/stream#2:MemcpyHtoD", [copy]), ("/device:GPU:0/stream:all", [kernel, copy])
    lake.add(
        timeline(*streams, ("/host:CPU", [("mm:MatMul", "unknown", 0, 4)]), (GPU, [("mm", "MatMul", 0, 4)])), "run"
    )
    found = rows(lake, "SELECT kind, name, op_type, self_ns FROM ops ORDER BY kind")
    assert found == [("copy", "x", "_Send", 2000), ("host", "mm", "MatMul", 4000), ("kernel", "mm", "MatMul", 70000)]


def test_merged_timelines_are_split_into_steps_but_not_at_a_call(tmp_path):
    def one_step(start):
        return [
            ("_SOURCE", "NoOp", start, 1),
            ("f", "PartitionedCall", start + 2, 8),
            ("_SOURCE", "NoOp", start + 4, 1),
        ]

    merged = timeline(
        (CPU, one_step(0) + one_step(100)), (GPU, [("_SOURCE", "NoOp", 20, 1), ("_SOURCE", "NoOp", 103, 1)])
    )
    profiles = tfarrow.read(save(tmp_path / "timeline_5.json", merged))["profiles"]
    assert pick(profiles, "timed_rows", "duration_ns", "step") == [(4, 21000, None), (4, 10000, None)]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (TIMELINE[:5000], r"ends mid-trace at line \d+"),
        (TIMELINE.replace('"dur":', '"dur"', 1), r"not valid JSON at line \d+"),
        (TIMELINE.replace('"dur":', '"lasted":', 1), "has an op with no"),
        (TIMELINE.replace('"dur":', '"dur": "long", "x":', 1), "not a valid trace.*dur"),
    ],
    ids=["cut", "syntax", "missing", "type"],
)
def test_a_damaged_timeline(tmp_path, lake, data, cause):
    save(tmp_path / "logs" / "t.json", data)
    with pytest.warns(tfarrow.TfarrowWarning, match=cause):
        assert lake.convert(tmp_path / "logs").damaged


@pytest.mark.parametrize("call_type", ["PartitionedCall", "call"], ids=["an op", "a function by its name"])
def test_tfprof_counts_a_call_and_its_body_once(lake, call_type):
    def node(name, type_, start, us):
        times = {"times": [{"int64_values": [EPOCH_US + start, us]}]}
        return {
            "name": name,
            "op": type_,
            "execs": {"1": {"cpu_execs": {CPU: times}}},
        }

    # What the graph lacks has its name for a type. `beside` runs on another thread.
    ran = [
        ("call", call_type, 0, 1000),
        ("mm", "mm", 10, 980),
        ("y_RetVal", "y_RetVal", 990, 1),
        ("beside", "beside", 500, 900),
    ]
    lake.add(message("tfprof.ProfileProto", nodes={str(key): node(*one) for key, one in enumerate(ran)}), "run")
    found = rows(lake, "SELECT name, self_ns // 1000 FROM ops ORDER BY start_ns")
    assert found == [("call", 0), ("mm", 980), ("beside", 900), ("y_RetVal", 1)]
