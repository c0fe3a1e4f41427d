"""Decides what of some finished tasks enters the lake, which may have changed since they were planned.

An outcome conflicts with the lake if another writer, or an earlier task, has meanwhile stored the same source, given
its directory another run, stored a copy of its event file, or removed a graph that it counts on. Its rows are dropped,
and its file is planned again.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass

from tfarrow.ingest.event_copies import EventFiles, event_files_by_run, may_be_copies
from tfarrow.ingest.find import FoundFile
from tfarrow.ingest.job import Outcome, Status
from tfarrow.ingest.labelling import Labelling
from tfarrow.ingest.tasks import TaskResult
from tfarrow.lake.manifest import Change, Part, SourceEntry
from tfarrow.lake.writer import Writer


@dataclass(frozen=True)
class Admission:
    change: Change
    accepted: list[Outcome]
    to_plan_again: list[FoundFile]
    refused: list[SourceEntry]  # new data for runs whose labels contradict those that it is to have
    new_parts: list[Part]  # those of the change that hold new rows, and not old ones written again
    graphs_written: set[int]  # whose rows the change adds


def admit(
    writer: Writer,
    results: Sequence[TaskResult],
    expected: Mapping[int, SourceEntry],
    current_graphs: Set[int],
    labelling: Labelling,
) -> Admission:
    """Makes one change of the outcomes that do not conflict with the writer's state.

    `expected` is what the lake's sources would be if no other writer had been at it. `current_graphs` were stored by
    this same conversion, so that a refresh need not replace them.
    """
    entries = (outcome.entry for result in results for outcome in result.outcomes if outcome.entry)
    runs_with_events = {entry.run for entry in entries if entry.first_event is not None}
    event_files = event_files_by_run(writer.state.sources_of(runs_with_events))
    draft = _Draft(writer, _OtherWriters(writer.state.sources, expected), current_graphs, event_files, labelling)
    for result in results:
        draft.add(result)
    change, accepted = draft.change, draft.accepted
    new_parts = list(change.parts_added)
    refreshed = {one.stored.source_id for one in accepted if one.stored and one.status is Status.REFRESHED}
    if refreshed or change.sources_removed:
        writer.drop_rows(change, {*refreshed, *change.sources_removed}, draft.graphs_written - current_graphs)
    return Admission(change, accepted, draft.to_plan_again, draft.refused, new_parts, draft.graphs_written)


class _OtherWriters:
    """What other writers have stored since the plan was made."""

    def __init__(self, stored: Mapping[int, SourceEntry], expected: Mapping[int, SourceEntry]) -> None:
        self._paths: set[str] = set()
        self._directories_by_run: dict[str, set[str]] = defaultdict(set)
        self._runs_by_directory: dict[str, set[str]] = defaultdict(set)
        if stored == expected:
            return
        for entry in stored.values():
            planned = expected.get(entry.source_id)
            if entry is not planned and entry != planned:  # identity first, which spares comparing every field
                self._paths.add(entry.path)
                self._directories_by_run[entry.run].add(entry.directory)
                self._runs_by_directory[entry.directory].add(entry.run)

    def have_converted(self, entry: SourceEntry) -> bool:
        return entry.path in self._paths

    def have_named_otherwise(self, entry: SourceEntry) -> bool:
        """Whether they gave its run's name to another directory, or another name to its directory."""
        other_directories = self._directories_by_run[entry.run] - {entry.directory}
        other_runs = self._runs_by_directory[entry.directory] - {entry.run}
        return bool(other_directories or other_runs)


class _Draft:
    """The change as it grows, with the sources and graphs that the lake would have after it."""

    def __init__(
        self,
        writer: Writer,
        others: _OtherWriters,
        current_graphs: Set[int],
        event_files: dict[str, EventFiles],
        labelling: Labelling,
    ) -> None:
        self.change = Change()
        self.accepted: list[Outcome] = []
        self.to_plan_again: list[FoundFile] = []
        self.refused: list[SourceEntry] = []
        self._labelling = labelling
        self.graphs_written: set[int] = set()
        self._writer, self._others, self._current_graphs = writer, others, current_graphs
        self._sources = dict(writer.state.sources)
        self._graphs = writer.state.graph_ids()
        self._event_files = event_files  # by run

    def add(self, result: TaskResult) -> None:
        """Takes in a task's outcomes that do not conflict, and its parts less the rows of the others."""
        available_graphs = self._graphs | result.graph_ids
        rejected_sources: set[int] = set()
        kept_graphs: set[int] = set()
        for outcome in result.outcomes:
            if self._conflicts(outcome, available_graphs):
                self.to_plan_again.append(outcome.job.file)
            elif entry := self._labelling.refused(outcome, self._writer.state):
                self.refused.append(entry)
            else:
                self._accept(outcome)
                kept_graphs |= self._graphs_to_write(outcome, result)
                continue
            if outcome.entry and outcome.has_rows:
                rejected_sources.add(outcome.entry.source_id)
        self._graphs |= kept_graphs
        self.graphs_written |= kept_graphs
        for part in result.parts:
            self.change.parts_added += self._writer.without(part, rejected_sources, result.graph_ids - kept_graphs)

    def _conflicts(self, outcome: Outcome, available_graphs: Set[int]) -> bool:
        entry = outcome.entry
        if entry is None:
            return outcome.status is Status.DEFERRED
        if not all(graph_id in available_graphs for graph_id in entry.graph_ids):
            return True
        if any(self._sources.get(part.source_id) != part for part in outcome.earlier_parts):
            return True
        if not outcome.changes_a_source:
            return False
        replaceable = outcome.stored, *outcome.earlier_parts
        if self._sources.get(entry.source_id) not in replaceable or self._others.have_converted(entry):
            return True
        if outcome.job.run_is_automatic and self._others.have_named_otherwise(entry):
            return True
        return outcome.status is Status.CONVERTED and self._has_gained_a_copy(entry, outcome.job.event_files)

    def _has_gained_a_copy(self, entry: SourceEntry, planned: EventFiles) -> bool:
        """Whether the run has a copy of this event file that its job did not know of."""
        if entry.first_event is None:
            return False
        return any(
            other.source_id != entry.source_id
            and other != planned.by_id.get(other.source_id)
            and may_be_copies(entry, other)
            for other in self._event_files[entry.run].beginning_alike(entry.beginning, entry.first_event)
        )

    def _graphs_to_write(self, outcome: Outcome, result: TaskResult) -> set[int]:
        """The source's graphs that the lake lacks, and for a refresh also those that it has from an older reader."""
        if outcome.entry is None:
            return set()
        listed = set(outcome.entry.graph_ids)
        to_write = listed - self._graphs if outcome.changes_a_source else set()
        if outcome.status is Status.REFRESHED:
            to_write |= (listed & result.graph_ids) - self._current_graphs - self.graphs_written
        return to_write

    def _accept(self, outcome: Outcome) -> None:
        self.accepted.append(outcome)
        for part in outcome.earlier_parts:
            del self._sources[part.source_id]
            self.change.sources_removed.append(part.source_id)
        if outcome.entry and outcome.changes_a_source:
            self.change.sources.append(outcome.entry)
            self._sources[outcome.entry.source_id] = outcome.entry
            if outcome.entry.first_event is not None:
                self._event_files[outcome.entry.run].add(outcome.entry)
        path = outcome.job.file.path
        if outcome.problem != self._writer.state.refusals.get(path):
            self.change.refusals[path] = outcome.problem  # None withdraws an earlier refusal
