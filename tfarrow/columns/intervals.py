"""Sets of moments, each kept as sorted intervals that do not touch."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tfarrow.columns import groups
from tfarrow.columns.arrays import Numbers


@dataclass(frozen=True)
class Intervals:
    """Each holds its start and not its end."""

    starts: Numbers
    ends: Numbers

    @classmethod
    def union_of(cls, starts: Numbers, ends: Numbers) -> Intervals:
        """Of intervals in any order. One that does not end after its start is empty."""
        has_length = ends > starts
        starts, ends = starts[has_length], ends[has_length]
        if not len(starts):
            return cls(starts, ends)
        # Which start goes with which end does not matter to a union, so the two are sorted apart.
        for times in (starts, ends):
            times.sort(kind="stable")  # which merges the stretches that each thread gives in order
        has_gap_after = starts[1:] > ends[:-1]
        return cls(starts[np.append(True, has_gap_after)], ends[np.append(has_gap_after, True)])

    @classmethod
    def merged(cls, parts: Sequence[Intervals]) -> Intervals:
        """The union of at least one set."""
        filled = [part for part in parts if len(part)]
        if len(filled) < 2:
            return (filled or parts)[0]
        starts = np.concatenate([part.starts for part in filled])
        return cls.union_of(starts, np.concatenate([part.ends for part in filled]))

    def __len__(self) -> int:
        return len(self.starts)

    @property
    def length(self) -> int:
        return int((self.ends - self.starts).sum())

    def __or__(self, other: Intervals) -> Intervals:
        return Intervals.merged([self, other])

    def __and__(self, other: Intervals) -> Intervals:
        if len(other) < len(self):
            return other & self
        first = np.searchsorted(other.ends, self.starts, side="right")
        counts = np.searchsorted(other.starts, self.ends) - first
        own = np.repeat(np.arange(len(self)), counts)
        theirs = first[own] + groups.positions(own, np.append([0], np.cumsum(counts)))
        return Intervals(
            np.maximum(self.starts[own], other.starts[theirs]), np.minimum(self.ends[own], other.ends[theirs])
        )

    def __sub__(self, other: Intervals) -> Intervals:
        if not (len(self) and len(other)):
            return self
        starts, ends = np.append(self.starts[0], other.ends), np.append(other.starts, self.ends[-1])
        has_length = ends > starts
        return self & Intervals(starts[has_length], ends[has_length])

    def gaps(self, since: int) -> Intervals:
        """What lies before each interval, from this time on."""
        starts = np.maximum(np.append([since], self.ends)[:-1], since)
        has_length = self.starts > starts
        return Intervals(starts[has_length], self.starts[has_length])

    def length_in(self, other: Intervals) -> int:
        """The length of what the two share. It is quickest where `other` is the short one."""
        return int(self.length_within(other.starts, other.ends).sum())

    def length_within(self, starts: Numbers, ends: Numbers) -> Numbers:
        """How much of each of these intervals, which may overlap each other, the set covers."""
        if not len(self):
            return np.zeros(len(starts), np.int64)
        through_end = np.cumsum(self.ends - self.starts)

        def length_before(times: Numbers) -> Numbers:
            latest = np.searchsorted(self.starts, times, side="right") - 1
            return np.where(latest >= 0, through_end[latest] - np.maximum(self.ends[latest] - times, 0), 0)

        covered: Numbers = length_before(ends) - length_before(starts)
        return covered
