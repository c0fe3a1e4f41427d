"""Compares the peak memory of two sides. Both gates take these rows, so they agree."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from tfarrow.analyses.diff.columns import share
from tfarrow.analyses.diff.evidence import Run
from tfarrow.analyses.diff.found import Found, of_amounts
from tfarrow.analyses.diff.programs import PROGRAM_PEAK, StepFacts
from tfarrow.analyses.diff.step_shapes import SameWork, pair_shapes
from tfarrow.analyses.rows import Row

PLANNED_THRESHOLD = 0.02  # unless the user gives one
# An allocator's peak depends on the order in which ops happened to run, so identical runs differ by some percent.
ALLOCATOR_MIN_THRESHOLD = 0.25
_RESOLUTION_BYTES = 1024


def compare_memory(base: Sequence[Run], candidate: Sequence[Run], threshold: float) -> Iterator[Row]:
    """Each peak is the highest of a side's steps, which are of the same shapes on both sides if any are."""
    sides = SameWork(base), SameWork(candidate)
    pairs = pair_shapes(sides[0].shapes, sides[1].shapes)
    shapes = [set(own) for own in zip(*pairs, strict=True)]
    steps = [[step for shape in own for step in shape.steps] for own in shapes] or [
        [step for run in side.runs for step in run.facts] for side in sides
    ]
    before, after = map(_highest_peaks, steps)
    for name in sorted(before | after, key=lambda name: (not _is_planned(name), name)):
        row: Row = {"level": "memory", "name": name}
        for side, own, peaks, its_steps in zip(("base", "candidate"), sides, (before, after), steps, strict=True):
            runs, step_count = (len(own.runs), len(its_steps)) if name in peaks else (0, 0)
            row |= dict.fromkeys((f"{side}_bytes", f"{side}_compared_bytes"), peaks.get(name))
            row |= {f"{side}_runs": runs, f"{side}_steps": step_count}
        if name in before and name in after:
            yield row | _judged(before[name], after[name], _limit(name, threshold))
        elif any(_is_planned(other) == _is_planned(name) for other in (before if name in after else after)):
            yield row | {"found": Found.ADDED if name in after else Found.REMOVED}
        else:  # a side that did not record these has not added or removed any
            yield row | {"found": Found.UNSURE}


def notes_on_limits(rows: Sequence[Row], threshold: float) -> Iterator[str]:
    are_planned = {_is_planned(row["name"]) for row in rows if row.get("base_bytes")}
    if True in are_planned:
        yield f"A program's planned memory may grow by {share(threshold)}."
    if False in are_planned:
        limit = share(max(threshold, ALLOCATOR_MIN_THRESHOLD))
        yield f"An allocator's peak depends on the order in which ops ran, so it may grow by {limit}."


def _is_planned(name: str) -> bool:
    return name.startswith(PROGRAM_PEAK)


def _limit(name: str, threshold: float) -> float:
    return threshold if _is_planned(name) else max(threshold, ALLOCATOR_MIN_THRESHOLD)


def _highest_peaks(steps: Sequence[StepFacts]) -> dict[str, float]:
    return dict(sorted((peak for step in steps for peak in step.peak_bytes.items()), key=lambda peak: peak[1]))


def _judged(before: float, after: float, limit: float) -> Row:
    found = of_amounts(before, after, limit, Found.MORE_MEMORY, Found.LESS_MEMORY)
    ratio = after / before if before else None
    return {
        "found": found if abs(after - before) > _RESOLUTION_BYTES else Found.SAME,
        "ratio": ratio,
        "raw_ratio": ratio,
    }
