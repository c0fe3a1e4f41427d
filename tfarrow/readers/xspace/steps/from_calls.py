"""Infers steps from the host's calls of compiled functions."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from tfarrow.columns.arrays import Indices, Mask
from tfarrow.readers.xspace.nesting import HAS_START, EventTimes, stretches
from tfarrow.readers.xspace.steps.calls import Calls
from tfarrow.readers.xspace.steps.input_waits import InputWaits
from tfarrow.readers.xspace.steps.iterations import Inferred, find_iterations, step_of_each_run, steps_of
from tfarrow.readers.xspace.steps.launches import LaunchClues, relink_runs
from tfarrow.readers.xspace.steps.purposes import Runs, WorkClues
from tfarrow.readers.xspace.steps.step import NO_STEP, Step, inherit, unseen
from tfarrow.readers.xspace.trace import Trace


@dataclass(frozen=True)
class CalledWork:
    """The outermost calls that launched something, and the work of each."""

    runs: Runs
    compiled_share: float  # of the work of XLA's programs, the part that these calls led to
    has_guessed_launches: bool


def find_called_work(
    calls: Calls, clues: WorkClues, launches: LaunchClues, times: EventTimes, parent: Indices, link: Indices
) -> CalledWork:
    """This corrects `link` in place."""
    spans = calls.spans.select(calls.is_outermost)
    call = unseen(len(parent))
    call[spans.event] = np.arange(len(spans))
    is_guess = relink_runs(launches, calls, call, spans.start_ps, parent, link).is_guess
    inherit(call, link, parent)

    # Each of these has one item more, for the work that no call led to.
    work_ps, work_end_ps = np.zeros(len(spans) + 1), np.append(spans.end_ps, [0])
    program = np.zeros(len(spans) + 1, np.uint32)
    compiled_ps = uncalled_ps = 0.0
    for work in clues.work:
        caller, self_ps = call[work.event], times.op_duration_ps[work.event]
        np.add.at(work_ps, caller, self_ps.astype(np.float64))
        np.maximum.at(work_end_ps, caller, times.start_ps[work.event] + self_ps)
        np.maximum.at(program, caller, work.program)
        compiled_ps += self_ps.sum(where=work.program != 0, dtype=np.float64)
        uncalled_ps += self_ps.sum(where=(work.program != 0) & (caller < 0), dtype=np.float64)
    np.maximum.at(program, call[calls.tf_programs.event], calls.tf_programs.label.astype(np.uint32))

    is_run: Mask = (work_ps[:-1] > 0) | calls.has_launch_inside[calls.is_outermost]
    run_of_call = np.append(np.where(is_run, np.cumsum(is_run) - 1, -1), [-1]).astype(np.int32)
    runs = Runs(
        spans.select(is_run),
        work_ps=work_ps[:-1][is_run],
        work_end_ps=work_end_ps[:-1][is_run],
        run_of_event=run_of_call[call],
        program=program[:-1][is_run],
    )
    return CalledWork(runs, 1 - uncalled_ps / compiled_ps if compiled_ps else 1, is_guess)


def infer_from_calls(
    trace: Trace, runs: Runs, clues: WorkClues, waits: InputWaits, times: EventTimes, parent: Indices, link: Indices
) -> Inferred | None:
    if not (iterations := find_iterations(runs, clues)):
        return None
    steps = waits.added_to(steps_of(iterations, runs, clues.capture_start_ps))

    step = unseen(len(parent))
    threads = [plane.events_of(line) for plane in trace.planes for line in range(len(plane.lines))]
    lines = np.array([one.thread for one in steps])
    for line in np.unique(lines).tolist():
        _mark_by_time(step, times, threads[line], steps, np.flatnonzero(lines == line))
    _unmark_what_encloses_steps(step, parent, steps)
    step_of_run = step_of_each_run(iterations, len(runs.spans))[:-1]
    is_in_a_step = step_of_run >= 0
    step[runs.spans.event[is_in_a_step]] = step_of_run[is_in_a_step]
    lacking_runs = [place for place, one in enumerate(iterations) if not runs.work_ps[one.turn].all()]
    return Inferred(steps, inherit(step, link, parent), lacking_runs)


def _mark_by_time(step: Indices, times: EventTimes, thread: slice, steps: list[Step], places: Indices) -> None:
    """Give each event of a thread the step, of those that the thread called, in which it starts."""
    start_ps = np.array([steps[place].start_ps for place in places])
    end_ps = np.array([steps[place].end_ps for place in places])
    for part in stretches(thread):
        event_start_ps = times.start_ps[part]
        latest = np.searchsorted(start_ps, event_start_ps, side="right") - 1
        is_inside = (latest >= 0) & (event_start_ps < end_ps[latest]) & (times.flags[part] & HAS_START != 0)
        step[part][is_inside] = places[latest[is_inside]]


def _unmark_what_encloses_steps(step: Indices, parent: Indices, steps: list[Step]) -> None:
    """An event around several steps, such as Python's frame of the loop, must pass no step on to what follows them."""
    ancestors = np.array([one.event for one in steps])
    levels = []
    while len(ancestors := parent[ancestors][parent[ancestors] >= 0]):
        levels.append(ancestors)
    if levels:
        events, step_counts = np.unique(np.concatenate(levels), return_counts=True)
        step[events[step_counts > 1]] = NO_STEP
