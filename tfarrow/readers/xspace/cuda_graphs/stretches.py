"""Gives the launches of one program on one GPU their instructions. Each distinct stretch of them is aligned once."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from tfarrow.columns import groups, hashing
from tfarrow.columns.arrays import Indices, Mask
from tfarrow.readers.hlo.programs import Programs
from tfarrow.readers.hlo.schedule import Schedule
from tfarrow.readers.xspace.cuda_graphs.alignment import Aligner, Alignment, Stretch
from tfarrow.readers.xspace.cuda_graphs.launchers import Kernel, Sort, kernels_of, lanes_of

NO_STOP = -1
_REMEMBERED_PROGRAMS = 16
_MAX_STRETCH_KERNELS = 200_000  # Python runs for each, so a longer stretch is left as it is


class Launches(NamedTuple):
    """In the order of launch."""

    name: Indices  # a place among the names of the kernels
    row: Indices  # within the program, the instruction that the event names, or -1
    is_replayed: Mask


class Placed(NamedTuple):
    options: list[tuple[int, ...]]  # each has the instructions that a kernel may be of, as rows within the program
    choice: Indices  # for each launch, a place among those


@dataclass
class _Aligners:
    computing: Aligner | None = None
    collectives: dict[str | None, Aligner] = field(default_factory=dict)


@lru_cache(maxsize=_REMEMBERED_PROGRAMS)
def _aligners_of(_schedule: Schedule, _kernels: frozenset[Kernel]) -> _Aligners:
    """They start out empty. The GPUs and hosts of a job share them."""
    return _Aligners()


def place(programs: Programs, program: int, names: Sequence[str], launches: Launches) -> Placed:
    """A collective runs on a stream of its own, beside any of the kernels between its start and its done. So the
    other kernels are aligned first, and then each kind of collective between the kernels that none overlaps.
    """
    schedule, by_name = programs.schedules[program], kernels_of(programs, program, names)
    kernels = [by_name[name] for name in names]
    options = [kernel.rows for kernel in kernels]  # what a kernel's name alone tells
    choice = launches.name.copy()
    if not schedule.stops:
        return Placed(options, choice)
    aligners = _aligners_of(schedule, frozenset(kernels))
    if aligners.computing is None:
        lanes = lanes_of(programs, program, kernels)
        aligners.collectives = {opcode: Aligner(schedule, own) for opcode, own in lanes.collectives.items()}
        aligners.computing = Aligner(schedule, lanes.computing)

    def sole_stops(of_rows: Sequence[tuple[int, ...]]) -> Indices:
        return np.array([schedule.stop_of_row.get(own[0], NO_STOP) if len(own) == 1 else NO_STOP for own in of_rows])

    def align(aligner: Aligner, is_loose: Mask, stops: Indices) -> Indices:
        """Gives the launches whose stretch could not be aligned."""
        lane = np.flatnonzero(is_loose | (stops != NO_STOP))
        found = _align_lane(aligner, schedule, kernels, launches.name[lane], np.where(is_loose, NO_STOP, stops)[lane])
        is_found = np.array([*map(bool, found.options), False])[found.choice]
        choice[lane[is_found]] = len(options) + found.choice[is_found]
        options.extend(found.options)
        failed: Indices = lane[is_loose[lane] & (found.choice < 0)]
        return failed

    named_rows, of_launch = np.unique(launches.row, return_inverse=True)
    named = sole_stops([(row,) for row in named_rows.tolist()])[of_launch]
    is_collective = np.array([kernel.sort is Sort.COLLECTIVE for kernel in kernels])[launches.name]
    stops = np.where(launches.is_replayed, sole_stops(options)[choice], named)
    failed = align(aligners.computing, launches.is_replayed & ~is_collective & (stops == NO_STOP), stops)

    stops = sole_stops(options)[choice]
    is_overlapped = np.array([stop.is_overlapped for stop in schedule.stops])[stops]
    stops = np.where(launches.is_replayed, np.where(is_overlapped, NO_STOP, stops), named)
    stretch = np.cumsum(stops != NO_STOP)
    is_loose = launches.is_replayed & is_collective & ~np.isin(stretch, stretch[failed])
    for opcode, aligner in aligners.collectives.items():
        is_in_lane = np.array([kernel.collective == opcode for kernel in kernels])[launches.name]
        align(aligner, is_loose & is_in_lane, stops)
    return Placed(options, choice)


def _align_lane(
    aligner: Aligner, schedule: Schedule, kernels: Sequence[Kernel], name: Indices, stops: Indices
) -> Placed:
    """Launches that have a stop are the anchors. The choice is -1 for those, and where alignment fails."""
    is_loose = stops == NO_STOP
    starts = np.flatnonzero(is_loose & ~np.append(False, is_loose[:-1]))
    ends = np.flatnonzero(is_loose & ~np.append(is_loose[1:], False)) + 1
    choice, loose = np.full(len(stops), -1), np.flatnonzero(is_loose)
    if not len(loose):
        return Placed([], choice)
    offsets = np.append([0], np.cumsum(ends - starts))
    stretch_of = np.repeat(np.arange(len(starts)), ends - starts)
    position = groups.positions(stretch_of, offsets)
    before, after = np.append(stops, NO_STOP)[starts - 1], np.append(stops, NO_STOP)[ends]
    content = groups.sums(hashing.combine(name[loose], position), offsets)
    _, examples, distinct, counts = np.unique(
        hashing.combine(before, content, after), return_index=True, return_inverse=True, return_counts=True
    )

    alignments: list[Alignment | None] = []
    for one in examples.tolist():
        own = tuple(kernels[code] for code in name[starts[one] : ends[one]][: _MAX_STRETCH_KERNELS + 1].tolist())
        anchors = [None if stop == NO_STOP else stop for stop in (int(before[one]), int(after[one]))]
        is_short = len(own) <= _MAX_STRETCH_KERNELS
        alignments.append(aligner.align(Stretch(anchors[0], own, anchors[1])) if is_short else None)
    departures = np.bincount(stops[~is_loose], minlength=len(schedule.stops) + 1)[before[examples]]
    is_habit = (counts > 1) & (2 * counts > departures)
    is_closed = (before[examples] != NO_STOP) & (after[examples] != NO_STOP)

    options: list[tuple[int, ...]] = []
    first_options = np.full(len(examples), -1)
    for one, alignment in enumerate(_without_losses(alignments, is_habit.tolist(), is_closed.tolist())):
        if alignment:
            first_options[one] = len(options)
            options += [_rows_of(own, schedule) for own in alignment.stops]
    first = first_options[distinct][stretch_of]
    choice[loose] = np.where(first < 0, -1, first + position)
    return Placed(options, choice)


def _rows_of(stops: frozenset[int | None], schedule: Schedule) -> tuple[int, ...]:
    rows = [None if stop is None else schedule.stops[stop].row for stop in stops]
    return () if None in rows else tuple(sorted(row for row in rows if row is not None))


def _without_losses(
    alignments: Sequence[Alignment | None], is_habit: Sequence[bool], is_closed: Sequence[bool]
) -> list[Alignment | None]:
    """Where kernels were lost, the likeliest alignment can be wrong, so such a stretch gets none.

    The signs are that a generated kernel is missing, unless it mostly is, and that a call has fewer kernels than
    elsewhere.
    """
    most: Counter[int] = Counter()
    for alignment, has_anchors in zip(alignments, is_closed, strict=True):
        if alignment and has_anchors and not alignment.misses_any:
            most |= alignment.claims

    def is_whole(alignment: Alignment, is_usual: bool) -> bool:
        has_all = all(count >= most[stop] for stop, count in alignment.claims.items())
        return has_all and (is_usual or not alignment.misses_generated)

    return [one if one and is_whole(one, usual) else None for one, usual in zip(alignments, is_habit, strict=True)]
