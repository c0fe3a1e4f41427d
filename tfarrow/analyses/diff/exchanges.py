"""Finds families whose members have changed places, where no shapes could tell.

When two branches swap, `dense_1` takes as long as `dense_2` did and the reverse. Whenever a permutation lifts one
member past some time, it drops another past that time, which a real slowdown does not.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from tfarrow.analyses.diff import names
from tfarrow.analyses.diff.causes import has_same_work
from tfarrow.analyses.diff.found import Found
from tfarrow.analyses.diff.groups import Group, as_family
from tfarrow.analyses.rows import Row

# A move is an exchange if other members went the other way through this part of it, as seen at so many levels.
_MIN_COVERED_PART = 0.5
_LEVELS = 20


def with_exchanges_merged(groups: Sequence[Group], rows: Sequence[Row]) -> list[Group] | None:
    """The groups, with each family as one in which an exchange would pass for a change. None if there is none.

    `rows` has one for each group, and then those that judge what was added less what was removed.
    """
    flagged = {Found.SLOWER, Found.FASTER}
    if any(row["found"].fails for row in rows[len(groups) :]):
        flagged.add(Found.ADDED)
    if not any(row["found"] in flagged for row in rows):
        return None
    families = defaultdict(list)
    for group, row in zip(groups, rows, strict=False):
        families[group.kind, names.stem(group.name)].append((group, row))

    merged = []
    for members in families.values():
        in_doubt = [row for _, row in members if not has_same_work(row)]
        own = [group for group, _ in members]
        is_exchange = any(_is_covered(row, in_doubt) for row in in_doubt if row["found"] in flagged)
        merged += [as_family(own)] if is_exchange else own
    return merged if len(merged) < len(groups) else None


def _is_covered(moved: Row, family: Sequence[Row]) -> bool:
    start, end = moved["before_ns"], moved["after_ns"]
    levels = start + (end - start) * (np.arange(_LEVELS)[:, None] + 0.5) / _LEVELS
    before, after = np.array([(row["before_ns"], row["after_ns"]) for row in family]).T
    crosses_back = (after < levels) & (levels < before) if end > start else (before < levels) & (levels < after)
    return bool(crosses_back.any(axis=1).mean() >= _MIN_COVERED_PART)
