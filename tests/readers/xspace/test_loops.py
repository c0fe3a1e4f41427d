"""A step is one turn of the loop, whatever programs that calls. Times are nanoseconds."""

import warnings
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tfarrow
from support.loops import ACCUMULATES, CALL_NS, UPDATES, Marked, forward, gradient, loop, scanned, tiny, update
from support.making import pick, rows, save

GRAD, ACTOR, APPLY, RESET = gradient("critic"), gradient("actor", 60, batch=4), update("apply"), tiny("reset")
EVALUATE = forward("evaluate", 900, batch=64)


def steps_of(*items, columns=("name",)):
    return pick(tfarrow.read(loop(*items))["trace_steps"], *columns)


@pytest.mark.parametrize(
    ("turn", "name"),
    [
        ([GRAD] * 4 + [APPLY], "apply+critic"),
        ([GRAD] * 3 + [ACTOR], "actor+critic"),
        ([RESET, GRAD], "critic"),
        ([forward("prefill", 500, batch=64), *[forward("decode")] * 5], "decode+prefill"),
    ],
)
def test_a_step_is_the_shortest_cycle_of_calls(turn, name):
    ns = sum(CALL_NS + function.ns for function in turn)
    assert steps_of(*turn * 3, columns=("name", "duration_ns")) == [(name, ns)] * 3


def test_a_request_is_a_step_however_many_decodes_it_has():
    prefill, decode = forward("prefill", 500, batch=64), forward("decode")
    counts = 3, 7, 4, 9, 2
    calls = [call for count in counts for call in (prefill, *[decode] * count)]
    assert steps_of(*calls, columns=("duration_ns", "is_cut_short")) == [(510 + 110 * count, False) for count in counts]


def test_an_epoch_with_its_validation_is_no_step():
    epoch = [GRAD] * 3 + [RESET] + [EVALUATE] * 2
    assert (
        steps_of(*epoch * 3, columns=("name", "is_training"))
        == ([("critic", True)] * 3 + [("evaluate", False)] * 2) * 3
    )


def test_a_turn_that_the_capture_cut_is_no_step():
    turn = [GRAD] * 4 + [APPLY]
    assert steps_of(*turn * 3, GRAD, GRAD) == ["apply+critic"] * 3


@pytest.mark.parametrize(
    ("function", "batches"),
    [
        (scanned(UPDATES), 4),
        (scanned(ACCUMULATES), 1),
        (scanned(UPDATES, named="jit(epoch)/transpose(jvp(layers))/while"), 1),
        (scanned(ACCUMULATES, named="jit(multi_step_scan)/while"), 4),
    ],
    ids=["training", "accumulation", "a scan over layers", "steps_per_execution"],
)
def test_a_compiled_loop_is_over_batches_if_each_trip_trains(function, batches):
    assert steps_of(function, function, columns=["batches"]) == [batches] * 2
    assert steps_of(Marked("train", 0, [function]), columns=["batches"]) == [batches]


@st.composite
def loops(draw):
    """The calls and pauses of a training loop, with its turn and the numbers of its turns and evaluations."""
    durations = st.integers(20, 3000)
    turn = []
    for place in range(draw(st.integers(1, 3))):
        turn += [gradient(f"grad{place}", draw(durations), batch=8 + place)] * draw(st.integers(1, 4))
    turn += [update("apply", draw(durations))] * draw(st.booleans())
    if len({function.name for function in turn}) == 1:
        turn = turn[:1]
    evaluate, helpers = forward("evaluate", draw(durations) * 10, batch=64), [RESET] * draw(st.booleans())
    items, turns, evaluations = [], draw(st.integers(3, 7)), 0
    for _ in range(turns):
        items += [*helpers, *turn, draw(st.sampled_from([0, 0, 5, 100_000]))]
        count = draw(st.sampled_from([0, 0, 0, 1, 3]))
        items, evaluations = items + [evaluate] * count, evaluations + count
    return items, turn, turns, evaluations


@settings(max_examples=max(settings.default.max_examples // 10, 2))  # each is twenty loops
@given(st.lists(loops(), min_size=20, max_size=20))
def test_any_loop_gives_back_its_cycle_and_all_of_its_wall_time(tmp_path_factory, drawn):
    folder = tmp_path_factory.mktemp("loops")
    for number, (items, *_) in enumerate(drawn):
        save(folder / "logs" / str(number) / "h.xplane.pb", loop(*items, hostnames=[str(number)]))
    lake = tfarrow.Lake(folder / "lake")
    with warnings.catch_warnings(action="ignore", category=tfarrow.TfarrowWarning):
        lake.convert(folder / "logs", jobs=1)
    kinds, programs = (lake.query(name, warmup=0).to_pylist() for name in ("step_kinds", "program_time"))
    steps = rows(lake, "SELECT run, start_ns, start_ns + duration_ns FROM steps ORDER BY ALL")
    between = rows(lake, "SELECT run, end_ns - start_ns FROM measured_slices(0, '*') WHERE is_between_steps")
    outside = rows(lake, "SELECT run, hlo_module FROM op_roles WHERE step IS NULL AND hlo_module <> 'jit_reset'")
    assert outside == []

    for number, (_, turn, turns, evaluations) in enumerate(drawn):
        run, names = str(number), [function.name for function in turn]
        own = [row for row in kinds if row["run"] == run]
        expected = [("+".join(sorted(set(names))), True, turns)] + [("evaluate", False, evaluations)] * bool(
            evaluations
        )
        assert [(row["step_kind"], row["is_main"], row["steps"]) for row in own] == expected
        runs = {row["hlo_module"]: row["runs_per_step"] for row in programs if row["run"] == run}
        assert {name: runs[f"jit_{name}"] for name in names} == {name: names.count(name) for name in names}

        spans = [(start, end) for name, start, end in steps if name == run]
        assert all(end <= next_start for (_, end), (next_start, _) in pairwise(spans))
        owned_ns = sum(end - start for start, end in spans) + sum(ns for name, ns in between if name == run)
        assert owned_ns == spans[-1][1] - spans[0][0]
        assert sum(row["wall_share"] + row["between_share"] for row in own) == pytest.approx(1)
