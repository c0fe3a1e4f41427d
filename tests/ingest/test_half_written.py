"""A file counts once, in whichever states conversions met it."""

import gzip

import pytest

import tfarrow
from support.lakes import assert_same_rows, codes
from support.making import CPU, GPU, message, op, rows, save, step
from tfarrow import readers
from tfarrow.ingest import reading


def step_stats(*us):
    """Each device is a top-level field, so any first few are a sound message."""
    devices = [(device, [op("mm", "MatMul", 0, own)]) for device, own in zip((CPU, GPU), us, strict=False)]
    return step(devices=devices).step_stats.SerializeToString()


HALF, WHOLE, OTHER = step_stats(1), step_stats(1, 2), step_stats(1, 3)


@pytest.fixture
def convert_each(tmp_path, lake):
    def convert_each(*states, into=lake):
        for state in states:
            into.convert(save(tmp_path / "run" / "step_stats.pb", state).parent)
        return rows(into, "SELECT list_sort(list(self_ns // 1000)) FROM ops")[0][0]

    return convert_each


@pytest.mark.parametrize("states", [[HALF, WHOLE], [WHOLE, HALF], [WHOLE, HALF, WHOLE], [HALF, gzip.compress(WHOLE)]])
def test_the_whole_content_stands_for_any_part_of_it(convert_each, lake, states):
    assert convert_each(*states) == [1, 2]
    assert codes(lake) == []


def test_the_lake_is_as_if_it_had_only_met_the_whole(convert_each, lake, tmp_path):
    clean = tfarrow.Lake(tmp_path / "clean")
    convert_each(HALF, WHOLE)
    clean.convert(tmp_path / "run")
    assert_same_rows(lake, clean)


@pytest.mark.parametrize("states", [[WHOLE, OTHER], [WHOLE, HALF, OTHER], [HALF, WHOLE, OTHER]])
def test_another_capture_at_the_same_path_adds_though_it_begins_alike(convert_each, states):
    assert convert_each(*states) == [1, 1, 2, 3]


def test_the_whole_replaces_its_part_in_a_directory_that_has_moved(convert_each, lake, tmp_path):
    convert_each(HALF)
    lake.convert(save((tmp_path / "run").rename(tmp_path / "moved") / "step_stats.pb", WHOLE))
    assert rows(lake, "SELECT run, count(*) FROM ops GROUP BY run") == [("run", 2)]


def test_the_whole_replaces_its_part_in_a_lake_that_it_was_merged_into(convert_each, lake, tmp_path):
    convert_each(HALF, into=tfarrow.Lake(tmp_path / "other"))
    lake.merge(tmp_path / "other")
    assert convert_each(WHOLE) == [1, 2]


def test_a_damaged_file_replaces_nothing(convert_each):
    with pytest.warns(tfarrow.TfarrowWarning):
        assert convert_each(HALF, WHOLE[:-1]) == [1]


def test_a_cost_graph_with_fewer_nodes_is_added_and_goes_when_the_whole_is_back(tmp_path, lake):
    nodes = [{"name": name, "compute_cost": 1} for name in "ab"]
    for count, stored in ((2, 2), (1, 3), (2, 2)):
        lake.convert(save(tmp_path / "run" / "cost_graph.pb", message("CostGraphDef", node=nodes[:count])))
        assert rows(lake, "SELECT count(*) FROM cost_nodes") == [(stored,)]


def test_messages_from_memory_are_never_half_written(lake):
    for state in (HALF, WHOLE):
        lake.add(state, "run")
    assert rows(lake, "SELECT count(*) FROM sources") == [(2,)]


def test_a_refresh_drops_the_part_that_an_earlier_release_kept(convert_each, lake, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(reading, "earlier_parts", lambda *_: [])
        assert convert_each(HALF, WHOLE) == [1, 1, 2]
    monkeypatch.setattr(readers, "VERSION", readers.VERSION + 1)
    lake.convert(tmp_path / "run", refresh=True)
    assert convert_each() == [1, 2]
