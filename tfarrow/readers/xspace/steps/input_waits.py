"""A step holds the wait for its batch, also where the loop asks for that before the step's marker or usual lead."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import median_low

import numpy as np

from tfarrow.columns import strings
from tfarrow.readers.ops.kinds import Kind
from tfarrow.readers.xspace.ops import Ops
from tfarrow.readers.xspace.planes import Piece
from tfarrow.readers.xspace.steps.spans import SpanCollector, Spans
from tfarrow.readers.xspace.steps.step import Step
from tfarrow.tables.categories import GET_NEXT

_WAIT_FOR_INPUT = f"(^|:){GET_NEXT}"  # the op, or its kernel function, around the stages of tf.data


class InputWaits:
    """Gathered a piece at a time."""

    def __init__(self) -> None:
        self._collector = SpanCollector()

    def add(self, piece: Piece, ops: Ops) -> None:
        if piece.plane.is_host:
            is_wait = (ops.kind == Kind.INPUT.value) | strings.matches(piece.names, _WAIT_FOR_INPUT)
            self._collector.add(piece, is_wait, strings.nulls(len(piece)))

    def added_to(self, steps: Sequence[Step]) -> list[Step]:
        """The steps, which are sorted by start, each from the start of its wait."""
        waits, extended = self._collector.spans().by_start(), list(steps)
        places_by_thread = defaultdict(list)
        for place, step in enumerate(steps):
            places_by_thread[step.thread].append(place)
        for thread, places in places_by_thread.items():
            own = _outermost(waits.select(waits.line == thread))
            for place, start_ps in zip(places, _starts_ps([steps[place] for place in places], own), strict=True):
                extended[place] = replace(steps[place], start_ps=start_ps)
        return extended


def _outermost(waits: Spans) -> Spans:
    covered_ps = np.maximum.accumulate(waits.end_ps)
    return waits.select(waits.start_ps >= np.append(waits.start_ps[:1], covered_ps[:-1]))


def _starts_ps(steps: Sequence[Step], waits: Spans) -> Iterator[int]:
    """For the steps of one thread. A break, such as an epoch's end, has waits of its own, which are no step's."""
    ends = np.searchsorted(waits.start_ps, [step.start_ps for step in steps])
    firsts = np.append([0], np.searchsorted(waits.start_ps, [step.end_ps for step in steps[:-1]]))
    counts = np.maximum(ends - firsts, 0).tolist()  # of the waits since the step before
    usual_count = median_low(counts[1:] or [1])
    for step, end, count in zip(steps, ends.tolist(), counts, strict=True):
        if step.marked_number is None:  # its lead holds its waits, but may begin in the midst of one
            count = int(count > 0 and waits.end_ps[end - 1] > step.start_ps)
        else:
            count = min(count, usual_count)
        yield int(waits.start_ps[end - count]) if count else step.start_ps
