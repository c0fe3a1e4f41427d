"""After any history, tfarrow and plain DuckDB have the rows that a simple model of the lake has."""

import os
import shutil
import warnings
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tfarrow
from support.lakes import before_each_step, files_with, through_views
from support.making import CPU, op, rows, save, step

RUNS = ("run_a", "run_b", "run_c")
DEVICES = 3  # of a whole capture. Each is a top-level field, so a file can be cut after any
STORED = "SELECT run, all_end_rel_micros FROM node_stats JOIN (SELECT source_id FROM sources) USING (source_id)"


def content(capture, devices):
    """An op's time tells its capture and its device."""
    lists = [
        (f"{CPU[:-1]}{device}", [op("mm", "MatMul", 1000 * capture, 10 * capture + device)])
        for device in range(devices)
    ]
    return step(devices=lists).step_stats


class World:
    """A lake and a log directory. The model has, by run, the most devices of each capture that were converted."""

    def __init__(self, folder, others):
        self.folder, self.path, self.others = folder, folder / "lake", others
        self.files, self.model, self.captures = {}, {}, 0
        (folder / "logs").mkdir()
        tfarrow.Lake(self.path).add(content(99, 1), "kept")
        self.model["kept"] = {99: 1}

    def write(self, run, capture, devices):
        save(self.folder / "logs" / run / "step_stats.pb", content(capture, devices))
        self.files[run] = capture, devices

    def overwrite(self, run, devices):
        self.captures += 1
        self.write(run, self.captures, devices)

    def cut(self, run, devices):
        """To more devices too, as when the rest is written."""
        if run in self.files:
            self.write(run, self.files[run][0], devices)

    def convert(self, lake, *_):
        lake.convert(self.folder / "logs", jobs=1)
        for run, (capture, devices) in self.files.items():
            stored = self.model.setdefault(run, {})
            stored[capture] = max(devices, stored.get(capture, 0))

    def merge(self, lake, run, devices):
        other, name = self.others / str(devices), f"merged_{run[-1]}"
        if self.model.get(name, {50: devices}) != {50: devices}:
            with pytest.raises(tfarrow.LakeError, match="would share a name"):
                lake.merge(other, rename=name)
        else:
            lake.merge(other, rename=name)
            self.model[name] = {50: devices}

    def remove(self, lake, run, devices):
        name = run if devices > 1 else f"merged_{run[-1]}"
        with suppress(tfarrow.QueryError):
            lake.remove(name)
        self.model.pop(name, None)
        lake.label("kept", {"seen": "yes"})  # any writer finishes an erasure that was killed
        assert files_with(self.path, name) == []

    def compact(self, lake, *_):
        lake.compact()

    def expected(self):
        captures = ((run, *capture) for run, stored in self.model.items() for capture in stored.items())
        return sorted((run, 10 * capture + device) for run, capture, devices in captures for device in range(devices))

    def seen(self):
        return sorted(rows(tfarrow.Lake(self.path), STORED)), sorted(through_views(self.path, STORED))

    def kill(self, action, moment):
        """Leaves the lake as it was before one of the action's changes to files, and returns whether it had so many."""
        changes, copy = iter(range(10**6)), self.folder / "killed"

        def before_a_change():
            if next(changes) == moment:
                shutil.copytree(self.path, copy)

        with pytest.MonkeyPatch.context() as patch:
            before_each_step(patch, before_a_change)
            action()
        if was_killed := copy.exists():
            shutil.rmtree(self.path)
            copy.rename(self.path)
        return was_killed


EDITS = st.tuples(st.sampled_from(["overwrite", "cut", "cut"]), st.sampled_from(RUNS), st.integers(1, DEVICES))
WRITES = st.tuples(
    st.sampled_from(["convert", "convert", "convert", "merge", "remove", "compact"]),
    st.sampled_from(RUNS),
    st.integers(1, DEVICES),
)
KILLS = st.none() | st.integers(0, 24)


@pytest.fixture(scope="module")
def lakes_to_merge(tmp_path_factory):
    folder = tmp_path_factory.mktemp("others")
    for devices in range(1, DEVICES + 1):
        tfarrow.Lake(folder / str(devices)).add(content(50, devices), "theirs")
    return folder


@settings(max_examples=max(settings.default.max_examples // 4, 2))  # each is a long history
@given(st.lists(st.tuples(st.lists(EDITS, max_size=3), WRITES, KILLS), min_size=10, max_size=10))
def test_any_history(tmp_path_factory, lakes_to_merge, history):
    with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings(action="error"):
        patch.setattr(os, "fsync", lambda _: None)
        world = World(tmp_path_factory.mktemp("history"), lakes_to_merge)
        for edits, (name, *arguments), moment in history:
            for edit, *edited in edits:
                getattr(world, edit)(*edited)

            def write(name=name, arguments=arguments):
                getattr(world, name)(tfarrow.Lake(world.path), *arguments)

            before = world.expected()
            if world.kill(write, moment):
                assert all(seen in (before, world.expected()) for seen in world.seen())
                write()
            assert world.seen() == (world.expected(), world.expected())
        assert tfarrow.Lake(world.path).check() == []
        assert not Path(world.path, "_set_aside").exists()
