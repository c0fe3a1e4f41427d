"""A writer that is stopped at any step leaves the lake as it was or as it was to be."""

import errno
import multiprocessing
import os
import resource
import shutil
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from itertools import count
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import tfarrow
from support.lakes import before_each_step, files_with, through_views
from support.making import EXAMPLES, numbered_step, rows, save, steps_file
from tfarrow import readers
from tfarrow.ingest import tasks


def remove(lake, logs):
    with suppress(tfarrow.QueryError):  # the run is gone already
        lake.remove("a")


WRITES = {
    "convert": lambda lake, logs: lake.convert(logs),
    "refresh": lambda lake, logs: lake.convert(logs / "a", refresh=True),
    "compact": lambda lake, logs: lake.compact(),
    "remove": remove,
    "merge": lambda lake, logs: lake.merge(logs.parent / "other"),
    "label": lambda lake, logs: lake.label("*", {"seen": "yes"}),
}
SHOWN = {"node_stats": ["run", "all_end_rel_micros"], "sources": ["run", "records"], "labels": ["run", "value"]}


CONTENTS = " UNION ALL ".join(
    f"SELECT '{name}', {one}, {two}::VARCHAR FROM {name}" for name, (one, two) in SHOWN.items()
)


def contents(path):
    return sorted(rows(tfarrow.Lake(path), CONTENTS))


def viewed_contents(path):
    return sorted(through_views(path, CONTENTS))


def plain_contents(path):
    tables = {name: pq.read_table(path / name, columns=columns).to_pylist() for name, columns in SHOWN.items()}
    return sorted((name, *map(str, row.values())) for name, table in tables.items() for row in table)


@pytest.fixture
def logs(tmp_path, lake, monkeypatch):
    """The lake has runs a and b in one part and c in another, from an older reader. Since then b has grown."""
    monkeypatch.setattr(os, "fsync", lambda _: None)
    for number, run in enumerate("ab", 1):
        save(tmp_path / "logs" / run / "events.out.tfevents.1", steps_file(number))
    lake.convert(tmp_path / "logs")
    lake.add(numbered_step(3), "c")
    tfarrow.Lake(tmp_path / "other").add(numbered_step(5), "d", labels={"from": "afar"})
    save(tmp_path / "logs" / "b" / "events.out.tfevents.1", steps_file(2, 4))
    monkeypatch.setattr(readers, "VERSION", readers.VERSION + 1)
    return tmp_path / "logs"


@pytest.mark.parametrize("name", WRITES)
def test_a_writer_killed_at_any_step(tmp_path, lake, logs, monkeypatch, name):
    """A copy made before a step is what a kill there leaves."""
    before, copies = contents(lake.path), []
    with monkeypatch.context() as patch:
        before_each_step(patch, lambda: copies.append(shutil.copytree(lake.path, tmp_path / f"copy{len(copies)}")))
        WRITES[name](lake, logs)
    after = contents(lake.path)
    assert len(copies) >= 3
    for copy in copies:
        shutil.rmtree(lake.path)
        path = copy.rename(lake.path)
        assert contents(path) in (before, after)
        assert viewed_contents(path) in (before, after)
        WRITES[name](tfarrow.Lake(path), logs)
        assert contents(path) == viewed_contents(path) == plain_contents(path) == after
        assert os.listdir(path / "_staging") == []
        assert name != "remove" or not files_with(path, "logs/a/")


@pytest.mark.parametrize(
    ("fault", "raised"),
    [(OSError(errno.ENOSPC, "No space left"), tfarrow.WriteError), (KeyboardInterrupt(), KeyboardInterrupt)],
)
def test_a_full_disk_or_ctrl_c_at_any_step(tmp_path, lake, logs, monkeypatch, fault, raised):
    before = contents(lake.path)
    for step in count():
        copy, steps = shutil.copytree(lake.path, tmp_path / f"copy{step}"), count()

        def fail(step=step, steps=steps):
            if next(steps) == step:
                raise fault

        with monkeypatch.context() as patch, suppress(raised):
            before_each_step(patch, fail)
            tfarrow.Lake(copy).convert(logs)
            assert contents(copy) != before, "A fault before the commit must be raised."
        if contents(copy) != before:
            break
        assert plain_contents(copy) == before
    lake.convert(logs)
    assert step > 3
    assert contents(copy) == contents(lake.path)


def test_a_part_that_does_not_fit_gets_a_short_message(lake):
    done = subprocess.run(
        [sys.executable, "-B", "-m", "tfarrow", "convert", EXAMPLES / "wide", "-o", lake.path],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000)),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 2
    assert done.stderr.count("\n") == 1
    assert lake.select() == []
    assert done.stderr.startswith(f"error: Cannot write to {lake.path}")
    assert lake.convert(EXAMPLES / "wide").runs == ["wide"]
    assert lake.check() == []


def test_a_process_killed_while_it_holds_the_lock(lake, logs):
    script = "import os, sys, tfarrow\nos.remove = lambda _: os.kill(os.getpid(), 9)\n"
    script += "tfarrow.Lake(sys.argv[1]).convert(sys.argv[2])"
    assert subprocess.run([sys.executable, "-c", script, lake.path, logs]).returncode == -9
    assert "leftovers" in [finding.code for finding in lake.check()]
    assert lake.convert(logs).converted == []
    assert contents(lake.path) == plain_contents(Path(lake.path))


def test_a_dead_worker(lake, logs, monkeypatch):
    monkeypatch.setattr(tasks, "_SMALLEST_TASK_BYTES", 1)
    before = contents(lake.path)
    dying = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), os._exit, (1,))
    with dying, pytest.raises(tfarrow.WorkerError, match="Convert again"):
        lake.convert(logs, executor=dying)
    assert contents(lake.path) == before
    assert lake.convert(logs).runs == ["b"]
