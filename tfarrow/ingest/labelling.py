"""Gives a conversion's labels to each run that it meets. One whose labels contradict them gets no new data."""

from __future__ import annotations

import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence

from tfarrow.ingest.job import Outcome, Status
from tfarrow.lake.labels import LABEL_CONFLICT, MEMORY_PREFIX
from tfarrow.lake.manifest import Change, Problem, SourceEntry, State
from tfarrow.render.words import counted


class Labelling:
    def __init__(self, given: Mapping[str, str]) -> None:
        self._given = dict(given)
        self._waiting: set[str] = set()
        self._done: set[str] = set()

    @property
    def is_pending(self) -> bool:
        return bool(self._given and self._waiting)

    def meet(self, runs: Iterable[str]) -> None:
        self._waiting |= set(runs) - self._done

    def add_to(self, change: Change, state: State, also: Iterable[str] = ()) -> Change:
        """Adds the labels of the runs that wait, and of `also`, to a change that may yet lose its race."""
        if not self._given:
            return change
        new_runs = {entry.run for entry in change.sources}
        for run in sorted(self._waiting.union(also) - self._done):
            had = state.labels.get(run, {})
            if (
                (run in new_runs or state.has_run(run))
                and self._given.keys() - had.keys()
                and not self._contradicted(run, state)
            ):
                change.labels[run] = self._given | had
        return change

    def refused(self, outcome: Outcome, state: State) -> SourceEntry | None:
        """The outcome's entry, if it has new data that would carry a label which the user contradicted."""
        entry = outcome.entry
        is_refused = entry and outcome.status is Status.CONVERTED and self._contradicted(entry.run, state)
        return entry if is_refused else None

    def refusals(self, refused: Sequence[SourceEntry], state: State, lake: str) -> Iterator[Problem]:
        """An error for each run, with the command that converts just those files into a run of their own."""
        for run in sorted({entry.run for entry in refused}):
            paths = sorted({entry.path for entry in refused if entry.run == run})
            had = self._contradicted(run, state)
            given = {key: self._given[key] for key in had}
            name = "-".join([run.removesuffix("-".join(["", *had.values()])), *given.values()])
            if paths[0].startswith(MEMORY_PREFIX):
                advice = f"Add it to another run, such as {name!r}."
            else:
                labels = [word for pair in self._given.items() for word in ("--label", "=".join(pair))]
                command = ["tfarrow", "convert", *_inputs(paths, run, state), "-o", lake, "--run", name, *labels]
                advice = f"To keep them apart: {shlex.join(command)}"
            others = f", nor {counted(len(paths) - 1, 'other file')}" if paths[1:] else ""
            text = f"was not converted{others}: the run {run} has {_listed(had)}, and you gave {_listed(given)}."
            yield Problem(run, paths[0], "error", LABEL_CONFLICT, f"{text} {advice}")

    def _contradicted(self, run: str, state: State) -> dict[str, str]:
        """Those of the run's labels for which the user has now given another value."""
        return {key: value for key, value in state.labels.get(run, {}).items() if self._given.get(key, value) != value}

    def settle(self, committed: State) -> list[Problem]:
        """Takes the waiting runs for labelled, and returns a warning for each label that kept another value."""
        conflicts = []
        for run in sorted(self._waiting):
            for key, value in sorted(self._contradicted(run, committed).items()):
                text = f"keeps its label {key}={value} and does not get {key}={self._given[key]}."
                conflicts.append(Problem(run, f"Run {run}", "warning", LABEL_CONFLICT, text))
        self._done |= self._waiting
        self._waiting = set()
        return conflicts


def _listed(labels: Mapping[str, str]) -> str:
    return " and ".join(map("=".join, labels.items()))


def _inputs(paths: Sequence[str], run: str, state: State) -> list[str]:
    """A folder stands for its files if it has none of the run's old ones, as that of a new capture does."""
    old_paths = [entry.path for entry in state.sources_of([run])]
    folders = {path: path.rpartition("/")[0] for path in paths}
    new_folders = {one for one in set(folders.values()) if not any(path.startswith(f"{one}/") for path in old_paths)}
    return list(dict.fromkeys(folder if folder in new_folders else path for path, folder in folders.items()))
