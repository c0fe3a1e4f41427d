"""`merge` adds other lakes' runs, without their profiles."""

import shutil

import pytest

import tfarrow
from support.lakes import NODES, assert_same_rows, codes, files_of, files_with, parts, times, with_graphs
from support.making import numbered_step, pick, rows, save
from tfarrow.upkeep import merging


@pytest.fixture
def other(tmp_path):
    other = tfarrow.Lake(tmp_path / "other")
    save(tmp_path / "theirs" / "a" / "m.pb", with_graphs(3, "shared", "theirs"))
    save(tmp_path / "theirs" / "c" / "m.pb", with_graphs(4, "secret"))
    other.convert(tmp_path / "theirs", labels={"kind": "new"})
    shutil.rmtree(tmp_path / "theirs")
    return other


def test_every_row_comes_and_a_second_merge_adds_nothing(real_lake, lake):
    assert lake.merge(real_lake).runs == real_lake.select()
    assert_same_rows(lake, real_lake)
    before = files_of(lake)
    again = lake.merge(real_lake.path, lake.path)
    assert (again.runs, again.unchanged, files_of(lake)) == ([], real_lake.select(), before)
    assert lake.check() == []


def test_renamed_runs_stand_beside_their_originals_with_the_same_answers(real_lake, lake):
    lake.merge(real_lake, run=["flax", "wide"])
    lake.merge(real_lake, run=["flax", "wide"], rename="copy of {run}")
    assert lake.check() == []
    for query, column in (("layer_time", "total_ns"), ("program_memory", "held_bytes"), ("top_costs", "name")):
        original, copy = (lake.query(query, run=[f"{prefix}flax", f"{prefix}wide"]) for prefix in ("", "copy of "))
        assert pick(original, column) == pick(copy, column) != []


def test_a_name_with_other_content_is_refused_and_can_be_changed(lake, two_runs, other, cli):
    error = cli("merge", "other", "-o", "lake", status=2).stderr
    assert "the run a of other" in error
    assert "--rename '{lake}/{run}'" in error
    assert times(lake) == {"a": [1], "b": [2]}
    assert "Merged 2 runs" in cli("merge", "other", "-o", "lake", "--rename", "{lake}/{run}").stdout
    assert "Nothing new" in cli("merge", "other", "-o", "lake", "--rename", "{lake}/{run}").stdout
    assert times(lake) == {"a": [1], "b": [2], "other/a": [3], "other/c": [4]}
    assert lake.select("kind=new") == ["other/a", "other/c"]
    assert rows(lake, NODES) == [("private",), ("secret",), ("shared",), ("theirs",)]
    assert codes(lake) == []


def test_two_lakes_that_clash_with_each_other_are_refused(lake, two_runs, other, tmp_path):
    with pytest.raises(tfarrow.LakeError, match="would share a name"):
        tfarrow.Lake(tmp_path / "both").merge(lake, other)
    assert tfarrow.Lake(tmp_path / "both").merge(lake, other, run=["b", "c"]).runs == ["b", "c"]


def test_a_run_that_was_not_chosen_leaves_no_trace(lake, other):
    other.label("c", {"owner": "secret"})
    lake.merge(other, run="a")
    assert files_with(lake.path, "secret") == []


def test_a_label_that_does_not_come_along_is_named(lake, other):
    lake.merge(other)
    other.label("a", {"kind": "newer"})
    with pytest.warns(tfarrow.TfarrowWarning, match="Run a is in the lake already, and does not get kind=newer"):
        lake.merge(other)


@pytest.mark.parametrize(("us", "expected"), [(1, {"a": [1]}), (2, {"a": [1], "logs/a": [2]})])
def test_a_directory_here_joins_a_merged_run_only_if_it_has_its_files(lake, tmp_path, us, expected):
    tfarrow.Lake(tmp_path / "ci").convert(save(tmp_path / "logs" / "a" / "m.pb", numbered_step(1)))
    lake.merge(tmp_path / "ci")
    lake.convert(save(tmp_path / "logs" / "a" / "m.pb", numbered_step(us)))
    assert times(lake) == expected


@pytest.mark.parametrize("meanwhile", ["a graph goes", "the same merge", "the other lake changes"])
def test_it_starts_again_if_another_writer_comes_between(lake, two_runs, other, monkeypatch, meanwhile):
    writer, copies = tfarrow.Lake(lake.path), merging._copies
    actions = {
        "a graph goes": lambda: writer.remove(["a", "b"]),
        "the same merge": lambda: writer.merge(other, rename="new/{run}"),
        "the other lake changes": lambda: other.remove("c"),
    }

    def interrupted(*arguments):
        monkeypatch.setattr(merging, "_copies", copies)
        actions[meanwhile]()
        return copies(*arguments)

    monkeypatch.setattr(merging, "_copies", interrupted)
    lake.merge(other, rename="new/{run}")
    assert times(lake)["new/a"] == [3]
    assert rows(lake, NODES).count(("shared",)) == 1
    assert codes(lake) == []


def test_a_damaged_lake_adds_nothing(lake, other):
    with parts(other, "node_stats")[0].open("ab") as file:
        file.write(b"more")
    with pytest.raises(tfarrow.LakeError, match="is damaged"):
        lake.merge(other)
    assert lake.select() == []


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        (["."], "There is no lake at ."),
        (["other", "--run", "x"], "No run matches"),
        (["other", "--rename", "{x}"], "{run}"),
    ],
)
def test_a_bad_request_is_explained(other, cli, arguments, error):
    assert error in cli("merge", *arguments, "-o", "lake", status=2).stderr
