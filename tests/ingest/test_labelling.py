"""New data never carries a label that the user contradicted."""

import shlex

import pytest

import tfarrow
from support.lakes import EVENTS, times
from support.making import numbered_step, rows, save, steps_file

LABELS = "SELECT run, key, value FROM labels ORDER BY ALL"


@pytest.fixture
def logs(tmp_path, cli):
    """It was converted at the commit OLD. Since then one run has got a second capture, and another has begun."""
    save(tmp_path / "logs" / "train" / "plugins" / "profile" / "1" / "m.pb", numbered_step(1))
    cli("convert", "logs", "-o", "lake", "--label", "commit=OLD")
    save(tmp_path / "logs" / "train" / "plugins" / "profile" / "2" / "m.pb", numbered_step(2))
    save(tmp_path / "logs" / "other" / "m.pb", numbered_step(3))
    return tmp_path / "logs"


def test_the_run_is_refused_with_a_command_that_keeps_the_commits_apart(logs, cli, lake):
    convert = "convert", "logs", "-o", "lake", "--label", "commit=NEW", "--label", "note=it's new"
    error = cli(*convert, status=1).stderr
    assert "the run train has commit=OLD, and you gave commit=NEW" in error
    assert times(lake) == {"train": [1], "other": [3]}
    assert rows(lake, "SELECT key, value FROM labels WHERE run = 'train'") == [("commit", "OLD")]

    cli(*shlex.split(error.partition("To keep them apart: tfarrow")[2]))
    assert times(lake) == {"train": [1], "train-NEW": [2], "other": [3]}
    assert lake.select("commit=NEW,note=it's new") == ["other", "train-NEW"]
    assert "Nothing new" in cli(*convert).stdout
    save(logs / "train" / "plugins" / "profile" / "3" / "m.pb", numbered_step(4))
    assert "--run train-THIRD " in cli("convert", "logs", "-o", "lake", "--label", "commit=THIRD", status=1).stderr


def test_strict_adds_nothing_at_all(logs, cli, lake):
    assert "--run train-NEW" in cli("convert", logs, "-o", "lake", "--label", "commit=NEW", "--strict", status=1).stderr
    assert times(lake) == {"train": [1]}


@pytest.mark.parametrize("labels", [{}, {"commit": "OLD"}, {"other": "x"}])
def test_labels_that_contradict_nothing_refuse_nothing(logs, lake, labels):
    lake.convert(logs, labels=labels)
    assert times(lake)["train"] == [1, 2]


def test_an_event_file_does_not_grow_under_another_label(tmp_path, lake):
    lake.convert(save(tmp_path / "run" / EVENTS, steps_file(1)), labels={"commit": "OLD"})
    with pytest.warns(tfarrow.TfarrowWarning, match="commit=NEW"):
        done = lake.convert(save(tmp_path / "run" / EVENTS, steps_file(1, 2)), labels={"commit": "NEW"})
    assert len(done.damaged) == 1
    assert times(lake) == {"run": [1]}


def test_add_raises(lake):
    lake.add(numbered_step(1), "run", labels={"commit": "OLD"})
    with pytest.raises(tfarrow.InputError, match="Add it to another run, such as 'run-NEW'"):
        lake.add(numbered_step(2), "run", labels={"commit": "NEW"})
    assert rows(lake, LABELS) == [("run", "commit", "OLD")]
    assert times(lake) == {"run": [1]}
