"""A removed run leaves no trace, and nothing else changes."""

import shutil

import pytest

import tfarrow
from support.lakes import codes, files_with, times
from support.making import ROOT, numbered_step, rows, save
from tfarrow.lake.writer import Writer

pytestmark = pytest.mark.filterwarnings("ignore::tfarrow.TfarrowWarning")


@pytest.fixture
def with_a_secret(lake, tmp_path):
    lake.add(numbered_step(1), "kept", labels={"owner": "us"})
    save(tmp_path / "secret_folder" / "secret_file.pb", numbered_step(2))
    save(tmp_path / "secret_folder" / "secret_damaged.run_metadata.pb", b"\xff")
    lake.convert(tmp_path / "secret_folder", run="secret_run", labels={"owner": "secret_value"})
    lake.label("secret_run", {"secret_key": 1})
    lake.add(numbered_step(3), "secret_run")
    lake.compact()
    assert rows(lake, "SELECT run FROM problems") == [("secret_run",)]
    return lake


def test_no_file_has_its_name_paths_or_labels(with_a_secret):
    with_a_secret.remove("secret_run")
    assert files_with(with_a_secret.path, "secret") == []
    assert codes(with_a_secret) == []
    assert times(with_a_secret) == {"kept": [1]}
    assert rows(with_a_secret, "SELECT run, value FROM labels") == [("kept", "us")]


def test_a_reader_that_knew_the_run_learns_that_it_is_gone(with_a_secret):
    tfarrow.Lake(with_a_secret.path).remove("secret_run")
    assert rows(with_a_secret, "SELECT run FROM labels UNION ALL SELECT run FROM problems") == [("kept",)]
    with_a_secret.compact()
    assert files_with(with_a_secret.path, "secret") == []


def test_the_name_can_be_used_again_and_has_no_old_labels(with_a_secret):
    with_a_secret.remove("secret_run")
    with_a_secret.add(numbered_step(4), "secret_run", labels={"new": 1})
    with_a_secret.remove("kept")
    assert rows(tfarrow.Lake(with_a_secret.path), "SELECT run, key FROM labels") == [("secret_run", "new")]


def test_any_writer_finishes_what_a_kill_or_an_earlier_release_left(with_a_secret, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Writer, "erase", lambda _: None)
        with_a_secret.remove("secret_run")
    assert codes(with_a_secret) == ["not_erased"]
    tfarrow.Lake(with_a_secret.path).label("kept", {"seen": "yes"})
    assert files_with(with_a_secret.path, "secret") == []


def test_a_run_is_erased_from_a_released_lake(tmp_path):
    lake = tfarrow.Lake(shutil.copytree(ROOT / "tests" / "lakes" / "version-1-programs", tmp_path / "lake"))
    assert files_with(lake.path, "narrow")
    lake.remove("narrow")
    assert files_with(lake.path, "narrow") == []
    assert lake.select() == ["cycle", "flax", "tape"]
