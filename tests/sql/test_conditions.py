"""Conditions on labels pick runs."""

import pytest

import tfarrow
from support.making import numbered_step, pick

LABELS = {
    "a": {"width": 64, "build": 9, "lr": 1e-5, "amp": True, "tf": "2.9", "layers": "64,32", "day": "2026-01-09"},
    "b": {"width": 64.0, "build": 10, "lr": "0.10", "amp": "False", "tf": "2.10", "day": "2026-01-10", "id": "007"},
    "c": {"width": 128, "build": "nightly", "note": "x,width=64", "tf": "2.10.1", "id": 7, "a<b": 1, "scale": 1.5},
    "build>=99": {"commit": "12e4567"},
}


@pytest.fixture(scope="module")
def labelled(tmp_path_factory):
    lake = tfarrow.Lake(tmp_path_factory.mktemp("conditions") / "lake")
    for run, labels in LABELS.items():
        lake.add(numbered_step(1), run, labels=labels)
    return lake


@pytest.mark.parametrize(
    ("selector", "runs"),
    [
        ("width=64,build>=9", "ab"),
        ("width=64, build > 9", "b"),
        ("build<10", "a"),
        ("build<=10,build!=9", "b"),
        ("build!=9", "bc"),
        ("lr=0.00001", "a"),
        ("lr=1E-5", "a"),
        ("lr=.1", "b"),
        ("scale=1.50", "c"),
        ("scale>1.30", "c"),
        ("amp=TRUE", "a"),
        ("amp=false", "b"),
        ("amp!=true", "b"),
        ("tf>2.9", "bc"),
        ("tf=2.10", "b"),
        ("layers=64,32,width=64", "a"),
        ("note=x,width=64", "c"),
        ("a<b=1", "c"),
        ("day>2026-01-09", "b"),
        ("id=007", "b"),
        ("id=7", "c"),
        ("id>=7", "bc"),
    ],
)
def test_all_conditions_must_hold(labelled, selector, runs):
    assert labelled.select(selector) == list(runs)


@pytest.mark.parametrize("selector", ["tf=2.1", "width=64,build>10", "widht!=1", "commit=13e4567", "width>x"])
def test_a_selector_that_picks_nothing_is_an_error(labelled, selector):
    with pytest.raises(tfarrow.QueryError, match="No run matches"):
        labelled.select(selector)


def test_a_name_goes_first_and_several_selectors_are_a_union(labelled):
    assert labelled.select(["build>=99", "width>64"]) == ["build>=99", "c"]


def test_each_side_of_a_diff_takes_conditions(labelled):
    assert pick(labelled.diff("width=64,build>=9", "width>64"), "base_runs", "candidate_runs")[0] == (2, 1)
