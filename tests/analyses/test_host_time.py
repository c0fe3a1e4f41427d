"""What the host did while the device had nothing to run. Times are nanoseconds."""

import pytest

from support import hlo
from support.loops import Function, Marked, Named, gradient, loop
from support.making import pick
from support.tracing import event, host, line, trace

TRAIN = gradient("train")


def steps(*inside, after_the_second=()):
    first, second, third = (Marked("train", number, [*inside, TRAIN]) for number in range(3))
    return first, second, *after_the_second, third


def named(lake, **options):
    found = pick(lake.query("host_time", **options), "name", "origin", "idle_ns", "between_ns")
    return [row for row in found if row[2] > 50]


def test_the_innermost_annotation_is_named_in_steps_and_between_them(lake):
    load = Named("load", [100, Named("augment", [200])])
    lake.add(loop(*steps(load, after_the_second=[Named("checkpoint", [9000])])), "run")
    assert named(lake) == [
        ("checkpoint", "annotation", 9000, 9000),
        ("augment", "annotation", 400, 0),
        ("load", "annotation", 200, 0),
    ]
    assert pick(lake.query("host_time"), "per_step_ns")[:2] == [4500, 200]
    between, idle = lake.summary().runs[0].findings
    assert "9.00 µs in checkpoint" in between.problem
    assert "200 ns in augment" in idle.problem


def test_without_an_annotation_it_is_the_outermost_function_below_the_loop(lake):
    save = Named("$saving.py:7 save", [Named("$pickle.py:1 dump", [500])])
    lake.add(loop(Named("$train.py:1 main", list(steps(save)))), "run")
    assert named(lake) == [("saving.py:7 save", "function", 1000, 0)]


def test_a_function_of_a_file_that_the_program_names_goes_before_those_around_it_and_within_it(lake):
    source = {"source_file": "/src/model.py", "source_line": 3}
    own = Function(hlo.program("p = f32[9] parameter()", hlo.op("it = f32[9] add(p, p)", metadata=source)), 100)
    frames = Named("$loader.py:1 __next__", [Named("$model.py:9 augment", [Named("$numeric.py:2 roll", [500])])])
    lake.add(loop(*(Marked("train", number, [frames, own]) for number in range(3))), "run")
    assert named(lake) == [("model.py:9 augment", "user function", 1000, 0)]


def test_what_the_host_does_while_the_device_works_is_not_counted(lake):
    python = [one for at in (0, 1000) for one in (event("train", at, 1000, step_num=at), event("log", at + 100, 900))]
    ops = [event("mm:MatMul", at, 700, group_id=at) for at in (0, 1000)]
    markers = [(*one[:4], one[4] | {"group_id": one[1]}) if one[0] == "train" else one for one in python]
    lake.add(trace(host(line("python", *markers), line("pool", *ops))), "run")
    assert named(lake) == [("log", "annotation", 300, 0)]


def test_time_that_the_trace_does_not_name_says_how_to_name_it(lake):
    lake.add(loop(*steps(700)), "run")
    assert named(lake) == [(None, None, 1400, 0)]
    assert "TraceAnnotation" in lake.query("host_time").note


@pytest.mark.parametrize(
    ("wait_ns", "expected"), [(600, [("tf.py_function", 500), ("the input pipeline", 100)]), (0, [])]
)
def test_a_py_function_is_named_only_while_the_loop_waits_for_it(lake, wait_ns, expected):
    python = [event("train", 0, 1000, step_num=0), event("mm:MatMul", 600, 400)]
    python += [event("IteratorGetNextOp::DoCompute", 0, wait_ns)] if wait_ns else []
    lake.add(trace(host(line("python", *python), line("tf_data_private", event("f:EagerPyFunc", 50, 500)))), "run")
    assert [(name, ns) for name, _, ns, _ in named(lake) if name] == expected
