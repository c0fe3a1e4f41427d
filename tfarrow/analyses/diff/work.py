"""Compares the work of two sides: flops, bytes and peak memory. These have no noise, so there is no test."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import numpy as np

from tfarrow.analyses.diff.causes import MEASURES, of_work, work_ratios
from tfarrow.analyses.diff.columns import OTHER_STEP, share
from tfarrow.analyses.diff.evidence import Evidence, Run
from tfarrow.analyses.diff.found import Found, of_amounts
from tfarrow.analyses.diff.groups import GROUPINGS, Membership, work_by_unit
from tfarrow.analyses.diff.matching import Matching, match
from tfarrow.analyses.diff.memory import compare_memory
from tfarrow.analyses.diff.step_shapes import MOST_STEPS, Pair, SameWork, pair_shapes, share_of_steps
from tfarrow.analyses.rows import Row
from tfarrow.columns.arrays import Matrix, Numbers
from tfarrow.errors import QueryError
from tfarrow.render import advice
from tfarrow.render.words import counted, some_of

# A run is refused if ops without a price take more of its ops' time than this. From the second share on, it is noted.
MAX_UNPRICED_SHARE = 0.25
_NOTED_UNPRICED_SHARE = 0.02
# Even a tiny layer moves whole activations and shifts what is fused, so bytes get this many times the threshold.
BYTES_THRESHOLD_FACTOR = 2
_SIDES = ("base", "candidate")


class Unpriced(QueryError):
    """Too little of a run's work is known to judge it."""


def compare_work(
    evidence: Evidence, base: Sequence[Run], candidate: Sequence[Run], threshold: float, by: str = "layer"
) -> tuple[list[Row], list[str]]:
    """Gives the rows of a comparison and its notes, without reading the lake. Each side has its newest run last."""
    sides, pairs = _paired(base, candidate)
    matching = match(evidence, sides[0].runs, sides[1].runs)
    before, after = _mean_work(matching, pairs)
    totals, counts = list(_totals(pairs, threshold)), list(_counts(pairs, sides))
    groups = _groups(matching, by, before, after, totals, threshold)
    notes: list[str] = []
    for name, side, paired, absent in zip(
        _SIDES, sides, zip(*pairs, strict=True), (Found.ADDED, Found.REMOVED), strict=True
    ):
        steps = sum(len(shape.steps) for shape in set(paired))
        for row in (*totals, *counts, *groups):
            row[f"{name}_runs"], row[f"{name}_steps"] = (0, 0) if row["found"] is absent else (len(side.runs), steps)
        notes += _notes_on_side(name, side, compared_steps=steps)

    of_other_kinds: list[Row] = []
    of_base, of_candidate = _other_kinds(base[-1], candidate[-1])
    for kind in sorted(of_base | of_candidate):
        try:
            rows = _of_another_kind(of_base.get(kind), of_candidate.get(kind), threshold)
        except QueryError as error:
            rows = [{"name": "flops", "found": Found.UNSURE}]
            notes.append(f"The steps of {kind} are not compared. {error}")
        of_other_kinds += [row | {"level": OTHER_STEP, "step_kind": kind} for row in rows]
    return [*totals, *compare_memory(base, candidate, threshold), *counts, *of_other_kinds, *groups], notes


def note_on_limits(threshold: float) -> str:
    flops, bytes_accessed = (share(_limit(name, threshold)) for name in MEASURES)
    return f"A step's flops may grow by {flops}, and its bytes accessed by {bytes_accessed}."


def _limit(measure: str, threshold: float) -> float:
    return threshold * BYTES_THRESHOLD_FACTOR if measure == "bytes_accessed" else threshold


def _paired(base: Sequence[Run], candidate: Sequence[Run]) -> tuple[list[SameWork], list[Pair]]:
    """Refuses sides whose work cannot be compared."""
    sides = [SameWork(base), SameWork(candidate)]
    for name, side in zip(_SIDES, sides, strict=True):
        newest = side.runs[-1]
        has_work = any(shape.run is newest for shape in side.shapes)
        if (unpriced := sum(newest.unpriced.values()) if has_work else 1) > MAX_UNPRICED_SHARE:
            which = f", most of it in {some_of(list(newest.unpriced)[:3])}" if newest.unpriced else ""
            raise Unpriced(
                f"The work of the {name} is not known: ops without a price take {unpriced:.0%} of the time in "
                f"{newest.name}{which}. {advice.PRICED_OPS}"
            )
    if sides[1].other_work:
        raise QueryError(
            f"The candidate's runs do not all do the same work: {some_of(sides[1].other_work)} and "
            f"{candidate[-1].name} differ. Compare one at a time."
        )
    pairs = pair_shapes(sides[0].shapes, sides[1].shapes)
    if share_of_steps((pair.candidate for pair in pairs), sides[1].shapes) < MOST_STEPS:
        raise QueryError(
            "The steps differ in shape, and the base lacks the shapes of most of the candidate's, so their work cannot "
            "be compared. Feed both sides the same batches, as with a fixed seed, or give each side one shape."
        )
    return sides, pairs


def _other_kinds(base: Run, candidate: Run) -> tuple[dict[str, Run], dict[str, Run]]:
    """Each side's, by the candidate's names. An edit that renames the main kind can rename one more."""
    before, after = dict(base.other_kinds), candidate.other_kinds
    gone, new = before.keys() - after.keys(), after.keys() - before.keys()
    if base.step_kind != candidate.step_kind and len(gone) == len(new) == 1:
        before[new.pop()] = before.pop(gone.pop())
    return before, after


def _of_another_kind(base: Run | None, candidate: Run | None, threshold: float) -> list[Row]:
    """Its totals and its peaks. A kind that only one side has fails nothing, and gets one row."""
    counts: Row = {}
    for name, run in zip(_SIDES, (base, candidate), strict=True):
        counts |= {f"{name}_runs": int(run is not None), f"{name}_steps": len(run.facts) if run else 0}
    if base and candidate:
        totals = _totals(_paired([base], [candidate])[1], threshold)
        return [*(row | counts for row in totals), *compare_memory([base], [candidate], threshold)]
    (name, run), found = (("base", base), Found.REMOVED) if base else (("candidate", candidate), Found.ADDED)
    assert run is not None
    flops = np.nansum(run.work.by_step[:, 0], axis=1).mean() or None
    return [{"name": "flops", "measure": "flops", "found": found, f"{name}_flops": flops, **counts}]


def _notes_on_side(name: str, side: SameWork, compared_steps: int) -> Iterator[str]:
    newest = side.runs[-1]
    if side.other_work:
        yield f"Left out, for other work than in the newest run, {newest.name}: {some_of(side.other_work)}."
    if left_out := sum(len(shape.steps) for shape in side.shapes) - compared_steps:
        yield f"Left out, for a shape that the other side lacks: {counted(left_out, 'step')} of the {name}."
    if (unpriced := sum(newest.unpriced.values())) >= _NOTED_UNPRICED_SHARE:
        yield (
            f"Ops without a price take {unpriced:.0%} of the {name}'s time, and are not compared: "
            f"{some_of(list(newest.unpriced))}."
        )


def _weights(pairs: Sequence[Pair]) -> Numbers:
    """Both sides are taken to have each shape as often as the candidate does."""
    steps = np.array([len(pair.candidate.steps) for pair in pairs])
    return np.asarray(steps / steps.sum())


def _mean_work(matching: Matching, pairs: Sequence[Pair]) -> list[Matrix]:
    """For each side, a row of flops and a row of bytes in the mean step, with a column for each unit."""
    means = []
    for shapes in zip(*pairs, strict=True):
        work = np.array([work_by_unit(matching, shape.run, shape.work) for shape in shapes])
        mean = np.tensordot(_weights(pairs), np.nan_to_num(work), axes=1)
        means.append(np.where(np.isnan(work).all(axis=0), np.nan, mean))
    return means


def _found(measure: str, before: float, after: float, threshold: float) -> Found:
    return of_amounts(before, after, _limit(measure, threshold), Found.MORE_WORK, Found.LESS_WORK)


def _totals(pairs: Sequence[Pair], threshold: float) -> Iterator[Row]:
    sums = ((_weights(pairs) @ [shape.totals for shape in shapes]).tolist() for shapes in zip(*pairs, strict=True))
    for name, old, new in zip(MEASURES, *sums, strict=True):
        ratio = new / old if old else None
        yield {
            "level": "step",
            "name": name.replace("_", " "),
            "found": _found(name, old, new, threshold),
            "measure": name,
            f"base_{name}": old,
            f"candidate_{name}": new,
            "ratio": ratio,
            "raw_ratio": ratio,
            "step_share": None if ratio is None else ratio - 1,
        }


def _counts(pairs: Sequence[Pair], sides: Sequence[SameWork]) -> Iterator[Row]:
    """These are shown, and do not fail the gate."""
    counts = {
        "collectives": [max(shape.steps[0].collectives for shape in shapes) for shapes in zip(*pairs, strict=True)],
        "recompiles": [max(run.recompiles for run in side.runs) for side in sides],
    }
    for name, (before, after) in counts.items():
        if before or after:
            found = of_amounts(before, after, 0, Found.MORE_OFTEN, Found.LESS_OFTEN)
            yield {"level": "count", "name": name, "found": found, "base_count": before, "candidate_count": after}


def _groups(
    matching: Matching, by: str, before: Matrix, after: Matrix, totals: Sequence[Row], threshold: float
) -> list[Row]:
    """Says where the work changed, in order of verdict and then of the effect on the step."""
    groups = GROUPINGS[by](matching.units)
    membership = Membership.of(groups)
    sums = (np.array([membership.sums(measure) for measure in side]).T.tolist() for side in (before, after))
    step = dict(zip(MEASURES, totals, strict=True))
    rows = []
    for group, old, new in zip(groups, *sums, strict=True):
        if np.nansum([*old, *new]):
            row = group.columns(by, matching.units) | of_work(old, new)
            rows.append(row | _judged_group(row, step, threshold))
    return sorted(rows, key=lambda row: (row["found"].place, -abs(row["step_share"]), row["name"]))


def _judged_group(row: Row, step: dict[str, Row], threshold: float) -> Row:
    """A group fails only in a measure whose total does. Its figures are those of the measure that decides."""
    values = {name: np.nan_to_num([row[f"base_{name}"], row[f"candidate_{name}"]]).tolist() for name in MEASURES}
    found = {name: _found(name, old, new, threshold) for name, (old, new) in values.items()}
    shares = {name: (new - old) / (step[name][f"base_{name}"] or math.inf) for name, (old, new) in values.items()}
    for name in MEASURES:
        if found[name].fails and not step[name]["found"].fails:
            found[name] = Found.STEP_PASSES
    seriousness = {Found.MORE_WORK: 3, Found.STEP_PASSES: 2, Found.LESS_WORK: 1}
    decisive = max(MEASURES, key=lambda name: (seriousness.get(found[name], 0), abs(shares[name])))
    ratio = work_ratios(row).get(decisive)
    judged = {"found": found[decisive], "ratio": ratio, "raw_ratio": ratio, "step_share": shares[decisive]}
    judged["measure"] = decisive
    for absent, side in ((Found.ADDED, "base"), (Found.REMOVED, "candidate")):
        if all(math.isnan(row[f"{side}_{name}"]) for name in MEASURES):
            judged |= {"found": absent, "matched_by": None}
    return judged
