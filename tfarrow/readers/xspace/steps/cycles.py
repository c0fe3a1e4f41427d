"""Finds the turns of a loop: the shortest cycle in which one thread's calls of some functions repeat.

A call goes by its place among the thread's, and a function by its place in a list of them.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tfarrow.columns import arrays
from tfarrow.columns.arrays import Indices, Mask
from tfarrow.readers.xspace.steps.purposes import Function, Purpose

_MIN_TURNS = 2  # one turn shows no cycle


class Cycle(NamedTuple):
    members: list[int]
    firsts: Indices  # the first call of each whole turn
    lasts: Indices


def single_calls(function: Indices, is_free: Mask, anchor: int) -> Cycle:
    calls = np.flatnonzero((function == anchor) & is_free)
    return Cycle([anchor], calls, calls)


def cycle_around(function: Indices, is_free: Mask, anchor: int, functions: Sequence[Function]) -> Cycle:
    """The cycle that the function `anchor` is in, among the calls that are free."""
    members = [anchor, *(one for one in _interleaved(function, is_free, anchor) if _may_join(functions, anchor, one))]
    while len(members) > 1:
        calls = np.flatnonzero(np.isin(function, members) & is_free)
        sequence = function[calls]
        bursts = Counter(sequence[arrays.changes(sequence)].tolist())  # in order of first appearance
        rarest = min(reversed(bursts), key=bursts.__getitem__)
        starts = _turn_starts(sequence, rarest)
        turns = [tuple(turn.tolist()) for turn in np.split(sequence, starts[1:])]
        # A request has as many decodes as its answer needs. Any other cycle is known by being the same each time.
        may_vary = all(functions[one].purpose == Purpose.FORWARD for one in (anchor, rarest))
        if whole := _whole_turns(turns, may_vary):
            ends = np.append(starts[1:], [len(calls)])
            return Cycle(members, calls[starts[whole]], calls[ends[whole] - 1])
        members.remove(min(members[1:], key=bursts.__getitem__))
    return single_calls(function, is_free, anchor)


def _interleaved(function: Indices, is_free: Mask, anchor: int) -> list[int]:
    """The functions that are called between two of the anchor's calls, and at another place too."""
    is_anchor = (function == anchor) & is_free
    is_other = is_free & ~is_anchor
    pairs = np.unique(np.stack([function[is_other], np.cumsum(is_anchor)[is_other]]), axis=1)
    places = Counter(pairs[0].tolist())
    is_between = (pairs[1] > 0) & (pairs[1] < is_anchor.sum())
    return [one for one in np.unique(pairs[0][is_between]).tolist() if places[one] >= _MIN_TURNS]


def _may_join(functions: Sequence[Function], anchor: int, other: int) -> bool:
    """Training's cycle is of gradients and their updates alone, so an epoch with its validation is none."""
    own, theirs = functions[anchor], functions[other]
    if own.loops_over_batches or theirs.loops_over_batches:  # each of its calls is several turns already
        return False
    if own.purpose == Purpose.GRADIENT:
        return theirs.purpose in (Purpose.GRADIENT, Purpose.UPDATE)
    return theirs.purpose != Purpose.TINY


def _turn_starts(sequence: Indices, rarest: int) -> Indices:
    """A turn has one burst of the rarest function, and begins with the function that the capture does."""
    begins_burst = arrays.changes(sequence)
    openings = np.flatnonzero(begins_burst & (sequence == sequence[0]))
    rarest_before = np.cumsum(begins_burst & (sequence == rarest))[openings]
    starts: Indices = openings[arrays.changes(rarest_before)]
    return starts


def _whole_turns(turns: Sequence[tuple[int, ...]], may_vary: bool) -> list[int]:
    """The places of all turns but those that the capture's ends cut short, or none if they show no cycle."""
    counts = Counter(turns)
    usual = max(counts, key=lambda turn: (counts[turn], len(turn)))
    is_regular = counts[usual] >= max(_MIN_TURNS, (len(turns) - 1) / 2)
    if not is_regular and not may_vary:
        return []

    def is_cut(turn: tuple[int, ...]) -> bool:
        return len(turn) < len(usual) if is_regular else set(turn) < set(usual)

    whole = [place for place, turn in enumerate(turns) if 0 < place < len(turns) - 1 or not is_cut(turn)]
    return whole if len(whole) >= _MIN_TURNS else []
