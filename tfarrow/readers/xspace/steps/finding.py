"""The steps of a trace, and the step of each event."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from tfarrow.columns import arrays, groups
from tfarrow.columns.arrays import Indices, Numbers
from tfarrow.readers.hlo.programs import Programs
from tfarrow.readers.xspace.nesting import EventTimes
from tfarrow.readers.xspace.ops import Ops
from tfarrow.readers.xspace.planes import Piece
from tfarrow.readers.xspace.stats import SparseIntegers
from tfarrow.readers.xspace.steps.calls import CallClues, Calls
from tfarrow.readers.xspace.steps.compiles import Compile, CompileClues
from tfarrow.readers.xspace.steps.from_calls import find_called_work, infer_from_calls
from tfarrow.readers.xspace.steps.from_runs import infer_from_runs
from tfarrow.readers.xspace.steps.input_waits import InputWaits
from tfarrow.readers.xspace.steps.launches import LaunchClues, relink_runs
from tfarrow.readers.xspace.steps.links import LinkClues, find_links
from tfarrow.readers.xspace.steps.markers import MarkedBy, Marker, how_marked, markers_in, markers_of_steps
from tfarrow.readers.xspace.steps.numbering import marked_steps
from tfarrow.readers.xspace.steps.purposes import WorkClues
from tfarrow.readers.xspace.steps.step import UNSEEN, Step, inherit, unseen
from tfarrow.readers.xspace.trace import Trace

# Steps are inferred from the host's calls if those lead to this much of the compiled work, and else from its runs.
_CALLED_MIN_WORK_SHARE = 0.5


@dataclass(frozen=True)
class Steps:
    """A step goes by its place in `steps`. The defaults are those of a trace that has no steps."""

    steps: list[Step] = field(default_factory=list)  # by start
    of_event: Indices = field(default_factory=lambda: np.empty(0, np.int32))
    has_guessed_launches: bool = False
    lacking_runs: Sequence[int] = ()  # the steps whose programs' runs are not all known
    are_the_devices: bool = False  # and so the host's events have none
    compiles: Sequence[Compile] = ()
    # For each step that is one call of a `tf.function`, that function.
    lone_tf_calls: Mapping[int, str | None] = field(default_factory=dict)

    def numbers_of(self, events: slice) -> pa.Array:
        """The column `step` for some events."""
        if not self.steps:
            return arrays.nulls(events.stop - events.start, pa.int64())
        step = self.of_event[events]
        return arrays.from_numpy(self._numbers.take(step, mode="clip"), step >= 0)

    @cached_property
    def _numbers(self) -> Numbers:
        return np.array([step.number for step in self.steps], np.int64)


class StepFinder:
    """Finds the step of each event, once it has been shown every piece of the trace."""

    def __init__(self, trace: Trace, programs: Programs) -> None:
        self._trace, self._marked_by = trace, how_marked(trace)
        self._links, self._calls, self._launches = LinkClues(self._marked_by), CallClues(), LaunchClues()
        self._compiles, self._work, self._waits = CompileClues(), WorkClues(programs), InputWaits()
        self._markers: list[Marker] = []
        self._group_ids: list[SparseIntegers] = []  # their owners are numbered through the trace

    def add(self, piece: Piece, ops: Ops) -> None:
        for clues in (self._links, self._calls, self._launches, self._compiles):
            clues.add(piece)
        self._waits.add(piece, ops)
        if self._marked_by is MarkedBy.NOTHING:
            self._work.add(piece, ops)
            return
        self._markers += markers_in(piece, self._marked_by)
        owners, ids = piece.stats.sparse_integers("group_id")
        if len(owners):
            self._group_ids.append(SparseIntegers((owners + piece.place.start).astype(np.int32), ids))

    def find(self, times: EventTimes, parent: Indices) -> Steps:
        """To save memory, this empties `times`."""
        calls = self._calls.find(parent)
        steps = Steps()
        if self._markers or self._work.work:
            link = find_links(self._trace, times, parent, self._links)
            del self._links  # finding the steps needs as much memory again
            if self._markers:
                times.clear()
                steps = self._marked(calls, parent, link)
            else:
                steps = self._inferred(calls, times, parent, link)
                times.clear()
        compiles = self._compiles.find(calls, parent, steps.steps, steps.of_event)
        return replace(steps, compiles=compiles, lone_tf_calls=_lone_tf_calls(steps, calls))

    def _marked(self, calls: Calls, parent: Indices, link: Indices) -> Steps:
        """Pass each marker's step to what it encloses, and from there along links."""
        marked = marked_steps(markers_of_steps(self._markers, parent), self._marked_by)
        step = unseen(len(parent))
        step[list(marked.step_of_event)] = list(marked.step_of_event.values())
        _mark_groups(step, marked.step_of_group, self._group_ids)
        starts_ps = np.array([one.start_ps for one in marked.steps], np.int64)
        launches = relink_runs(self._launches, calls, step, starts_ps, parent, link)
        return Steps(
            steps=self._waits.added_to(marked.steps),
            of_event=inherit(step, link, parent),
            has_guessed_launches=launches.is_guess,
            lacking_runs=launches.steps_lacking_runs,
            are_the_devices=self._marked_by is MarkedBy.DEVICES,
        )

    def _inferred(self, calls: Calls, times: EventTimes, parent: Indices, link: Indices) -> Steps:
        trace, work = self._trace, self._work
        called = find_called_work(calls, work, self._launches, times, parent, link)
        if called.compiled_share < _CALLED_MIN_WORK_SHARE:
            found = infer_from_runs(trace, work, parent, link)
            return Steps(found.steps, found.of_event, are_the_devices=True) if found else Steps()
        found = infer_from_calls(trace, called.runs, work, self._waits, times, parent, link)
        return Steps(found.steps, found.of_event, called.has_guessed_launches, found.lacking_runs) if found else Steps()


def _lone_tf_calls(steps: Steps, calls: Calls) -> dict[int, str | None]:
    if not (steps.steps and len(calls.tf_programs)):
        return {}
    spans = calls.spans.select(calls.has_launch_inside)
    places, firsts, counts = np.unique(steps.of_event[spans.event], return_index=True, return_counts=True)
    is_lone = (places >= 0) & (counts == 1)
    return dict(zip(places[is_lone].tolist(), map(spans.label_of, firsts[is_lone].tolist()), strict=True))


def _mark_groups(step: Indices, step_of_group: dict[int, int], group_ids: list[SparseIntegers]) -> None:
    """Give each event its group's step. Some files come already grouped, by ids that are no step numbers."""
    if not step_of_group:
        return
    known_ids, steps = np.array(list(step_of_group)), np.array(list(step_of_group.values()))
    for events, ids in group_ids:
        group = groups.rows_of(known_ids, ids)
        is_wanted = (group >= 0) & (step[events] == UNSEEN)
        step[events[is_wanted]] = steps[group[is_wanted]]
