"""The gates judge the whole iteration, every kind of step, and the newest capture."""

import pytest

import tfarrow
from support.loops import UPDATES, forward, gradient, loop, marked, scanned, update
from support.making import pick
from tfarrow.analyses.diff.headline import headline

TRAIN, EVALUATE, APPLY = gradient("train"), forward("evaluate", 5000, batch=256), update("apply")


@pytest.fixture
def gate(lake):
    def gate(base, candidate, measure="work", **options):
        lake.add(loop(*base), "base")
        lake.add(loop(*candidate, at=1), "candidate")
        return lake.diff("base", "candidate", measure=measure, **options)

    return gate


def flops(comparison):
    rows = pick(comparison, "name", "level", "step_kind", "verdict", "ratio")
    return [row[1:] for row in rows if row[0] == "flops"]


def epochs(train=TRAIN, evaluate=EVALUATE):
    return ([train] * 3 + [evaluate] * 2) * 2


def test_a_larger_training_batch_fails_though_evaluation_takes_longer(gate):
    comparison = gate(epochs(), epochs(train=gradient("train", batch=16)))
    assert isinstance(comparison, tfarrow.Comparison)
    assert comparison.is_regression
    assert flops(comparison) == [("step", "train", "slower", 2), ("other step", "evaluate", "same", 1)]


def test_more_work_in_another_kind_fails_and_is_named(gate, lake):
    comparison = gate(epochs(), epochs(evaluate=forward("evaluate", batch=512)))
    assert flops(comparison) == [("step", "train", "same", 1), ("other step", "evaluate", "slower", 2)]
    assert headline(comparison).reason.startswith("a step of evaluate has flops +100%")
    assert not lake.diff("base", "candidate", measure="work", step_kind="train").is_regression
    assert flops(lake.diff("base", "candidate", measure="work", step_kind="ev*")) == [("step", "evaluate", "slower", 2)]


def test_a_kind_that_only_one_side_has_is_named_and_fails_nothing(gate):
    comparison = gate([TRAIN] * 4, epochs())
    assert not comparison.is_regression
    assert "only the candidate has steps of evaluate" in headline(comparison).reason


def test_another_kind_is_judged_though_it_was_renamed_with_the_main_one(gate):
    comparison = gate(epochs(), epochs(gradient("fit"), forward("validate", batch=512)))
    assert flops(comparison) == [("step", "fit", "same", 1), ("other step", "validate", "slower", 2)]


def test_a_kind_that_a_side_lacks_cannot_be_asked_for(gate):
    with pytest.raises(tfarrow.QueryError, match="No step of the base is of the kind 'evaluate'"):
        gate([TRAIN] * 4, epochs(), step_kind="evaluate")


def test_a_larger_second_program_fails(gate):
    def turns(actor_batch):
        return ([TRAIN] * 3 + [gradient("actor", batch=actor_batch)]) * 3

    assert flops(gate(turns(8), turns(12))) == [("step", "actor+train", "slower", 36 / 32)]


def test_fewer_and_larger_micro_batches_are_the_same_flops(gate):
    comparison = gate(([TRAIN] * 4 + [APPLY]) * 3, ([gradient("train", batch=16)] * 2 + [APPLY]) * 3)
    assert flops(comparison) == [("step", "apply+train", "same", 1)]


def test_more_batches_in_a_step_are_no_more_work_and_take_no_longer(gate, lake):
    comparison = gate([scanned(UPDATES, trips=2)] * 4, [scanned(UPDATES, trips=8)] * 4)
    assert flops(comparison) == [("step", "epoch", "same", 1)]
    assert "of one batch" in comparison.note
    assert pick(lake.diff("base", "candidate"), "name", "base_ns", "candidate_ns")[0] == ("step time", 105, 101)


def test_the_newest_capture_of_a_run_is_the_one_that_is_judged(gate, lake):
    assert not gate(marked(TRAIN, range(9)), marked(TRAIN, range(9))).is_regression
    lake.add(loop(*marked(gradient("train", width=160), range(50, 53)), at=10**9), "candidate")
    assert flops(lake.diff("base", "candidate", measure="work")) == [("step", "train", "slower", 1.25)]
