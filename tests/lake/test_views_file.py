"""Someone with only DuckDB gets every view from the lake's own `views.sql`."""

import re
import shutil
from pathlib import Path

import duckdb
import pytest

import tfarrow
from support.lakes import parts
from support.making import ROOT, numbered_step, relation, rows, save
from tfarrow.lake import disk
from tfarrow.tables import TABLES, VIEWS


@pytest.fixture
def plain(monkeypatch):
    def connect(lake):
        monkeypatch.chdir(lake.path)
        return duckdb.connect().execute(Path("views.sql").read_text("utf-8"))

    return connect


def assert_same_views(connection, lake):
    for name in [*TABLES, *(relation(view) for view in VIEWS.values())]:
        sql = f"FROM {name} ORDER BY ALL"
        theirs, ours = connection.sql(sql).to_arrow_table(), lake.sql(sql).to_arrow()
        assert theirs.schema.equals(ours.schema), name
        assert repr(theirs.to_pylist()) == repr(ours.to_pylist()), name


def test_every_view_has_tfarrows_rows_wherever_the_lake_lies(real_lake, tmp_path, plain):
    moved = tfarrow.Lake(shutil.copytree(real_lake.path, tmp_path / "run=x" / "it's [a] lake*"))
    assert_same_views(plain(moved), real_lake)


def test_the_columns_of_runs_follow_the_labels(lake, plain):
    lake.add(numbered_step(1), "a", labels={"size": 1})
    lake.label("a", {'it\'s\n"odd"; --': "x", "size": "large"})
    assert_same_views(plain(lake), lake)
    lake.label("a", unset="size")
    assert "size" not in plain(lake).sql("FROM runs").columns


def test_a_released_lake_gets_the_files_from_any_writer(tmp_path, plain):
    lake = tfarrow.Lake(shutil.copytree(ROOT / "tests" / "lakes" / "version-1", tmp_path / "lake"))
    lake.compact()
    assert_same_views(plain(lake), lake)


def test_a_column_that_an_older_part_lacks_is_null(tmp_path, plain):
    lake = tfarrow.Lake(shutil.copytree(ROOT / "tests" / "lakes" / "version-1", tmp_path / "lake"))
    lake.add(numbered_step(1), "new")
    session = plain(lake)
    found = session.sql("SELECT run, count(work_fingerprint) FROM profiles GROUP BY run ORDER BY run").fetchall()
    assert found == [("events", 0), ("new", 1), ("trace", 0)]


def test_the_readmes_example_runs(lake, monkeypatch, capsys):
    lake.add(numbered_step(7), "a")
    monkeypatch.chdir(lake.path)
    (example,) = re.findall(r"(?s)```python\n(.*?)```", Path("README.md").read_text())
    exec(example)
    assert re.search(r"MatMul.*7000", capsys.readouterr().out)


def test_a_users_own_file_is_kept_and_a_deleted_one_comes_back(lake):
    lake.add(numbered_step(1), "a")
    Path(lake.path, "README.md").write_text("Ask the platform team.")
    Path(lake.path, "views.sql").unlink()
    lake.add(numbered_step(1), "a")
    assert Path(lake.path, "README.md").read_text() == "Ask the platform team."
    assert Path(lake.path, "views.sql").exists()
    assert rows(lake, "SELECT count(*) FROM ops") == [(1,)]


def test_a_session_keeps_its_commit_beside_a_writer_that_adds_and_merges(lake, plain):
    lake.add(numbered_step(1), "a", labels={"size": 1})
    session, (first_part,) = plain(lake), parts(lake, "node_stats")
    for number in range(2, 12):
        lake.add(numbered_step(number), f"run_{number}", labels={"size": number})
    assert not first_part.exists()
    assert session.sql("SELECT run, size, self_ns FROM runs JOIN ops USING (run)").fetchall() == [("a", 1, 1000)]
    assert plain(lake).sql("SELECT count(*) FROM ops").fetchall() == [(11,)]


def test_the_file_can_still_be_run_after_a_conversion_has_replaced_it(lake, two_runs, tmp_path, monkeypatch):
    monkeypatch.chdir(lake.path)
    earlier = Path("views.sql").read_text()
    lake.convert(save(tmp_path / "c" / "m.pb", numbered_step(3)), labels={"kind": "new"})
    assert duckdb.connect().execute(earlier).sql("SELECT run FROM runs").fetchall() == [("a",), ("b",)]


@pytest.mark.parametrize("bound", ["_RETIRED_SECONDS", "_MOST_RETIRED_PARTS"])
def test_replaced_parts_are_kept_only_within_bounds(lake, plain, monkeypatch, bound):
    monkeypatch.setattr(disk, bound, 0)
    for number in range(1, 10):
        lake.add(numbered_step(number), "a")
    views = Path(lake.path, "views.sql").read_text()
    assert all(path.name in views for path in Path(lake.path, "_views").iterdir())
    assert plain(lake).sql("SELECT count(*) FROM ops").fetchall() == [(9,)]
