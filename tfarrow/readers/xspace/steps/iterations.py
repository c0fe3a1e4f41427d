"""Which runs of which functions make up each step of a loop that marks none.

A step is one turn of a cycle, with the smaller functions that most of its turns call too. Training's cycle is found
first, and then those of the calls that are left. A small call that does not recur with any is in no step.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tfarrow.columns import groups
from tfarrow.columns.arrays import Indices, Mask
from tfarrow.readers.xspace.steps.cycles import Cycle, cycle_around, single_calls
from tfarrow.readers.xspace.steps.purposes import JAX_OPS, Function, Purpose, Runs, WorkClues, functions_of
from tfarrow.readers.xspace.steps.step import Step

# Without training, a trace has steps if its repeated functions do this share of all work, or one run does that share.
_REPEATED_MIN_WORK_SHARE, _SINGLE_MIN_WORK_SHARE = 0.1, 0.5
_LARGE_MIN_WORK_SHARE = 0.1  # of a run of the main function; with this much, any function can have steps of its own
_LONE_OP_MIN_RUN_SHARE = 0.5  # of all runs, in a loop that only times one of JAX's ops
_MOST = 0.5


class Iteration(NamedTuple):
    """One step. A run goes by its place among all runs."""

    runs: Indices  # all that its thread made from its first to its last
    turn: Indices  # those of them that are of its cycle
    name: str
    is_main_program: bool
    previous_run: int  # that of its thread before its first, or -1


class Inferred(NamedTuple):
    steps: list[Step]
    of_event: Indices
    lacking_runs: list[int]  # the steps whose work is not all in the trace


def find_iterations(runs: Runs, clues: WorkClues) -> list[Iteration]:
    """By start."""
    if not runs.work_ps.any():
        return []
    functions, function = functions_of(runs, clues)
    anchors = _anchors(functions)
    by_thread = np.argsort(runs.spans.line, kind="stable")
    iterations = [
        iteration
        for thread in groups.split(by_thread, runs.spans.line[by_thread])
        for iteration in _Thread(thread, function[thread], functions).iterations(anchors)
    ]
    return sorted(iterations, key=lambda iteration: int(iteration.runs[0]))


def _anchors(functions: Sequence[Function]) -> list[int]:
    """The functions that can have steps, the main one first. There are none if the trace shows no loop."""
    all_work_ps = sum(one.work_ps for one in functions)
    loops = sum(one.work_ps for one in functions if one.runs > 1) >= _REPEATED_MIN_WORK_SHARE * all_work_ps

    def claim(place: int) -> tuple[bool, bool, bool, float]:
        one = functions[place]
        return one.purpose == Purpose.GRADIENT, one.purpose != Purpose.TINY, loops and one.runs > 1, one.work_ps

    ranked = sorted(range(len(functions)), key=claim, reverse=True)
    main = functions[ranked[0]]
    is_op_by_op = main.name in JAX_OPS and main.runs <= _LONE_OP_MIN_RUN_SHARE * sum(one.runs for one in functions)
    stands_out = main.purpose == Purpose.GRADIENT or loops or main.work_ps >= _SINGLE_MIN_WORK_SHARE * all_work_ps
    if is_op_by_op or not stands_out:
        return []

    def is_large(one: Function) -> bool:
        return one.purpose != Purpose.TINY and one.usual_work_ps >= _LARGE_MIN_WORK_SHARE * main.usual_work_ps

    return [place for place in ranked if functions[place].purpose >= Purpose.FORWARD or is_large(functions[place])]


class _Thread:
    """Shares out the calls of one thread. Here a call goes by its place among them."""

    def __init__(self, runs: Indices, function: Indices, functions: Sequence[Function]) -> None:
        self._runs, self._function, self._functions = runs, function, functions
        self._is_free = np.ones(len(runs), np.bool_)
        self._is_in_a_step = np.zeros(len(runs), np.bool_)

    def iterations(self, anchors: Sequence[int]) -> Iterator[Iteration]:
        runs_the_model = np.array([one.purpose >= Purpose.FORWARD for one in self._functions])
        served: set[int] = set()  # functions that have their place in the steps of another
        for anchor in anchors:
            if anchor in served or not (self._is_free & (self._function == anchor)).any():
                continue
            cycle = self._cycle_around(anchor, runs_the_model)
            is_companion = self._recurs_in(cycle, between_turns=True) & ~runs_the_model | self._recurs_in(cycle)
            is_companion[cycle.members] = False
            served.update(cycle.members, np.flatnonzero(is_companion).tolist())
            name = "+".join(sorted({self._functions[member].name for member in cycle.members}))
            is_member = np.isin(self._function, cycle.members)
            for first, last in zip(*self._with_companions(cycle, is_companion), strict=True):
                calls = slice(first, last + 1)
                self._is_in_a_step[calls] = True
                runs, previous_run = self._runs[calls], int(self._runs[first - 1]) if first else -1
                yield Iteration(runs, runs[is_member[calls]], name, anchor == anchors[0], previous_run)
            self._is_free &= ~self._is_in_a_step & ~is_member

    def _cycle_around(self, anchor: int, runs_the_model: Mask) -> Cycle:
        """Steps never overlap, so a turn with another kind of step in its midst is no step."""
        cycle = cycle_around(self._function, self._is_free, anchor, self._functions)
        is_own = self._recurs_in(cycle)
        is_own[cycle.members] = True
        interruptions = np.cumsum(self._is_in_a_step | (runs_the_model & ~is_own)[self._function])
        is_unbroken = interruptions[cycle.lasts] == interruptions[cycle.firsts]
        if is_unbroken.mean() <= _MOST:
            return single_calls(self._function, self._is_free, anchor)
        return Cycle(cycle.members, cycle.firsts[is_unbroken], cycle.lasts[is_unbroken])

    def _recurs_in(self, cycle: Cycle, between_turns: bool = False) -> Mask:
        """For each function, whether it is called inside most of the turns, or else between most of them."""
        starts, ends = (cycle.lasts[:-1], cycle.firsts[1:]) if between_turns else (cycle.firsts, cycle.lasts)
        calls = np.flatnonzero(self._is_free)
        stretch = np.searchsorted(starts, calls) - 1
        is_inside = calls < np.append(ends, [0])[stretch]
        function, _ = groups.unpair(np.unique(groups.pair(self._function[calls], stretch)[is_inside]))
        recurs: Mask = np.bincount(function, minlength=len(self._functions)) > _MOST * len(starts)
        return recurs

    def _with_companions(self, cycle: Cycle, is_companion: Mask) -> tuple[Indices, Indices]:
        """The first and the last call of each turn, with the companions that lead up to it or follow it."""
        is_attached = is_companion[self._function] & self._is_free
        # What the loop calls last, such as a metric's update, comes after the last turn too, and not before the first.
        after_all, before_all = self._function[cycle.lasts[-1] + 1 :], self._function[: cycle.firsts[0]]
        follows = is_attached & np.isin(self._function, np.setdiff1d(after_all, before_all))
        stops = np.append(np.flatnonzero(~follows), [len(follows)])
        lasts = stops[np.searchsorted(stops, cycle.lasts, side="right")] - 1

        stops = np.append([-1], np.flatnonzero(~is_attached))
        previous_lasts = np.append([-1], lasts[:-1])
        firsts = np.maximum(stops[np.searchsorted(stops, cycle.firsts) - 1], previous_lasts) + 1
        # After a break, the set-up may call the same functions, so a turn gets only as many as is usual.
        is_after_break = np.append(True, firsts[1:] > lasts[:-1] + 1)
        usual_lead = int(np.median((cycle.firsts - firsts)[1:])) if len(firsts) > 1 else 0
        return np.where(is_after_break, np.maximum(firsts, cycle.firsts - usual_lead), firsts), lasts


def steps_of(iterations: Sequence[Iteration], runs: Runs, capture_start_ps: int) -> list[Step]:
    """A step begins when the one before it ends, so it holds all that the loop did to get ready for its runs.

    Nothing tells that from the set-up before the first step, or from a break such as an epoch's end. There a step gets
    the lead that its kind usually has, and the rest of the time lies between steps.
    """
    spans = runs.spans
    ending_with = {int(one.runs[-1]): one for one in iterations}
    leads_ps = defaultdict(list)
    for one in iterations:
        if previous := ending_with.get(one.previous_run):
            leads_ps[one.name].append(spans.start_ps[one.runs[0]] - runs.work_end_ps[previous.runs].max())
    usual_lead_ps = {name: max(int(np.median(leads)), 0) for name, leads in leads_ps.items()}

    def start_ps(one: Iteration) -> int:
        called_ps, previous = int(spans.start_ps[one.runs[0]]), ending_with.get(one.previous_run)
        free_since_ps = int(spans.end_ps[one.previous_run]) if one.previous_run >= 0 else capture_start_ps
        if previous is None or previous.name != one.name:
            free_since_ps = max(free_since_ps, called_ps - usual_lead_ps.get(one.name, 0))
        return min(called_ps, free_since_ps)

    return [
        Step(
            number=number,
            name=one.name,
            event=int(spans.event[one.turn[0]]),
            event_start_ps=int(spans.start_ps[one.turn[0]]),
            start_ps=start_ps(one),
            end_ps=int(spans.end_ps[one.runs].max()),
            on_epoch=bool(spans.on_epoch[one.turn[0]]),
            thread=int(spans.line[one.turn[0]]),
            is_main_program=one.is_main_program,
        )
        for number, one in enumerate(iterations)
    ]


def step_of_each_run(iterations: Sequence[Iteration], run_count: int) -> Indices:
    """It is -1 for a run in none, and has one more -1 at its end."""
    step = np.full(run_count + 1, -1, np.int32)
    for place, iteration in enumerate(iterations):
        step[iteration.runs] = place
    return step
