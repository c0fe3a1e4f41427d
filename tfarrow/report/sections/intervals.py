"""Ratios of the candidate to the base, each drawn with its interval."""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import cache
from typing import Any

import altair as alt

from tfarrow.analyses.diff.found import Found
from tfarrow.render.cells import printable
from tfarrow.report import charts
from tfarrow.report.content import Row

_SMALL = "small"
COLOURS = {
    "slower": charts.RED,
    "faster": charts.GREEN,
    _SMALL: charts.BLUE,
    "unsure": charts.AMBER,
    "same": charts.GREY,
}

# The chart's axis is in doublings. It reaches at least this far from "equal", and has a margin beyond its marks.
_LEAST_REACH, _MARGIN = 0.15, 0.05
# The ratios that get a tick, for an axis of fewer than so many doublings.
_TICKS = (
    (0.7, [0.6, 0.7, 0.8, 0.9, 1, 1.1, 1.2, 1.3, 1.4, 1.5]),
    (2.5, [0.25, 0.5, 0.75, 1, 1.25, 1.5, 2, 3, 4]),
    (math.inf, [2.0**power for power in range(-40, 41)]),
)


def plot(rows: list[Row], headings: Mapping[str, str]) -> tuple[list[Row], dict[str, Any]]:
    """Returns the marks and their axis. An interval far wider than any change is cut, or it would squeeze the rest."""
    changes = [math.log2(row["ratio"]) for row in rows]
    least, most = min([0, *changes]) - 1, max([0, *changes]) + 1

    def placed(ratio: float | None, otherwise: float) -> float:
        return otherwise if ratio is None else max(least, min(most, math.log2(ratio) if ratio > 0 else least))

    marks: list[Row] = [
        {
            "label": charts.row_label(place, row["label"]),
            "verdict": _SMALL if row["found"] in (Found.GREW, Found.SHRANK) else row["verdict"],
            "at": at,
            "low": placed(row["ratio_low"], at),
            "high": placed(row["ratio_high"], at),
            "tip": {text: printable(row[name]) for name, text in headings.items() if row[name]},
        }
        for place, (row, at) in enumerate(zip(rows, changes, strict=True))
    ]
    low = min([-_LEAST_REACH, *(mark["low"] for mark in marks), *(mark["high"] for mark in marks)])
    high = max([_LEAST_REACH, *(mark["low"] for mark in marks), *(mark["high"] for mark in marks)])
    ratios = next(ratios for doublings, ratios in _TICKS if high - low < doublings)
    ticks = [tick for tick in map(math.log2, ratios) if low <= tick <= high]
    return marks, {"domain": [low - _MARGIN, high + _MARGIN], "ticks": ticks}


@cache
def chart() -> dict[str, Any]:
    label = "datum.value == 0 ? 'equal' : format(pow(2, datum.value), '.3~r') + '\N{MULTIPLICATION SIGN}'"
    axis = alt.Axis(values=alt.expr("ticks"), labelExpr=label, labelOverlap="greedy", labelSeparation=4)
    ratio = {"title": None, "axis": axis, "scale": alt.Scale(domain=alt.expr("domain"), nice=False, zero=False)}
    colour = alt.Color("verdict:N", scale=alt.Scale(domain=list(COLOURS), range=list(COLOURS.values())))
    base = charts.blank().encode(y=charts.label_rows(), color=colour)
    equal = charts.blank().transform_sample(1).transform_calculate(zero="0").mark_rule(color=charts.GREY, opacity=0.6)
    return charts.finished(
        equal.encode(x=alt.X("zero:Q", **ratio)),
        base.mark_rule(strokeWidth=3, opacity=0.55).encode(x=alt.X("low:Q", **ratio), x2="high:Q"),
        base.mark_circle(size=80, opacity=1, **charts.described()).encode(x=alt.X("at:Q", **ratio)),
        domain=[-1, 1],
        ticks=[0],
        **charts.ROW_SIGNALS,
    )
