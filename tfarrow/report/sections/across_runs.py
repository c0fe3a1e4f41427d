"""Each run's step time, in one chart."""

from __future__ import annotations

import math
import statistics
from collections.abc import Callable
from typing import Any, NamedTuple

import altair as alt

from tfarrow.render.cells import duration, printable
from tfarrow.render.words import counted
from tfarrow.report import charts
from tfarrow.report.content import Panel, Row, View, joined
from tfarrow.report.subject import Subject
from tfarrow.sql.measuring import CHOSEN

_NAMED_RUNS = 40  # with more, the chart has no row for each
# A run that is this many times as slow as the upper quartile of the runs is drawn at the end of the axis.
_OUTLIER_RATIO = 3
_RUNS_TO_TELL_AN_OUTLIER = 4
_ROOM_BEYOND_THE_SLOWEST = 1.25
# If the other runs still differ by this factor, the axis is logarithmic instead, and has room for all.
_LOGARITHMIC_RATIO = 10
_COLOURS = {"base": charts.BLUE, "candidate": charts.AMBER, "other": charts.GREY}
_STEP_TIMES = f"""\
SELECT run, count(*) AS steps, median(duration_ns)::BIGINT AS median_ns,
    quantile_cont(duration_ns, 0.25)::BIGINT AS lower_quartile_ns,
    quantile_cont(duration_ns, 0.75)::BIGINT AS upper_quartile_ns
FROM measured_steps({CHOSEN})
WHERE duration_ns IS NOT NULL AND NOT is_whole_capture
GROUP BY run"""
_CAPTION = "A dot is a run's median step, and its line spans the middle half of the steps. A ring marks the chosen run."


class _Axis(NamedTuple):
    end_ns: float
    place_of: Callable[[float], float]
    channel: dict[str, Any]
    signals: dict[str, Any]
    note: str = ""


def across_runs_panel(subject: Subject) -> Panel:
    answer = subject.ask_across_runs(_STEP_TIMES, order="run")
    title, rows = "Step time across runs", answer.rows
    if len(rows) < 2:
        return Panel("across-runs", title, [])
    is_named = len(rows) <= _NAMED_RUNS
    age = {run: place for place, run in enumerate(subject.newest_first)}
    rows = sorted(rows, key=lambda row: subject.sides.get(row["run"], "other") if is_named else -age[row["run"]])
    axis = _axis(rows)
    marks = [_mark(place, row, subject.sides.get(row["run"], "other"), axis) for place, row in enumerate(rows)]
    beyond = sum(mark["isBeyond"] for mark in marks)
    untimed = len(subject.newest_first) - len(rows)
    note = joined(
        axis.note,
        f"The axis is too short for {counted(beyond, 'run')}, drawn as a triangle at its end." if beyond else "",
        f"No step was timed in {counted(untimed, 'other run')}." if untimed else "",
    )
    height = charts.ROW_HEIGHT * len(rows) if is_named else 220
    view = View(None, [answer.origin], note=note, marks=marks, height=height)
    chart = _chart(axis, is_named, sorted({mark["side"] for mark in marks}))
    return Panel("across-runs", title, [view], joined(_CAPTION, subject.steps_counted), chart=chart)


def _axis(rows: list[Row]) -> _Axis:
    """An axis on which most runs can be told apart, however slow a few of them are."""
    medians = sorted(max(row["median_ns"], 1) for row in rows)
    slowest = medians[-1]
    if len(medians) >= _RUNS_TO_TELL_AN_OUTLIER:
        upper_quartile = statistics.median_low(medians[len(medians) // 2 :])
        medians = [median for median in medians if median <= _OUTLIER_RATIO * upper_quartile]
    fastest, end = medians[0], medians[-1] * _ROOM_BEYOND_THE_SLOWEST
    if medians[-1] > _LOGARITHMIC_RATIO * fastest:
        end = slowest * _ROOM_BEYOND_THE_SLOWEST
        return _Axis(
            end,
            lambda ns: math.log10(min(max(ns, fastest / _ROOM_BEYOND_THE_SLOWEST), end)),
            {"title": None, **charts.log_axis("time")},
            charts.log_signals("time", [fastest, end], duration),
            "The axis is logarithmic.",
        )
    unit, size = charts.time_unit(end)
    channel = {"title": None, "axis": charts.axis_in("unit"), "scale": alt.Scale(domain=[0, end / size], nice=False)}
    return _Axis(end, lambda ns: min(ns, end) / size, channel, {"unit": unit})


def _mark(place: int, row: Row, side: str, axis: _Axis) -> Row:
    return {
        "run": row["run"],
        "label": charts.row_label(place, row["run"]),
        "place": place + 1,
        "side": side,
        "median": axis.place_of(row["median_ns"]),
        "low": axis.place_of(row["lower_quartile_ns"]),
        "high": axis.place_of(row["upper_quartile_ns"]),
        "isBeyond": row["median_ns"] > axis.end_ns,
        "tip": {
            "Run": printable(row["run"]),
            "Median": duration(row["median_ns"]),
            "Middle half": f"{duration(row['lower_quartile_ns'])} to {duration(row['upper_quartile_ns'])}",
            "Steps": f"{row['steps']:,}",
        },
    }


def _chart(axis: _Axis, is_named: bool, sides: list[str]) -> dict[str, Any]:
    scale = alt.Scale(domain=sides, range=[_COLOURS[side] for side in sides])
    colour = alt.Color("side:N", scale=scale) if len(sides) > 1 else alt.value(charts.BLUE)
    if is_named:
        base = charts.blank().encode(y=charts.label_rows())
        spread = base.mark_rule(strokeWidth=3, opacity=0.4).encode(x=alt.X("low:Q", **axis.channel), x2="high:Q")
        at_median = base.encode(x=alt.X("median:Q", **axis.channel))
    else:
        runs = alt.Axis(grid=False, tickCount=6, tickMinStep=1)
        base = charts.blank().encode(
            x=alt.X("place:Q", title="Runs, oldest first", axis=runs, scale=alt.Scale(nice=False))
        )
        spread = base.mark_rule(opacity=0.25).encode(y=alt.Y("low:Q", **axis.channel), y2="high:Q")
        at_median = base.encode(y=alt.Y("median:Q", **axis.channel))
    dots = at_median.mark_point(
        filled=True,
        shape=alt.expr(f"datum.isBeyond ? 'triangle-{'right' if is_named else 'up'}' : 'circle'"),
        size=alt.expr(f"datum.isBeyond ? 110 : {80 if is_named else 18}"),
        opacity=1,
        cursor="pointer",
        **charts.described(),
    )
    ring = at_median.transform_filter("datum.run === chosenRun").mark_point(size=260, color=charts.INK, strokeWidth=1.5)
    layers = [spread.encode(color=colour), ring, dots.encode(color=colour)]
    if is_named:
        values = at_median.transform_filter("datum.isBeyond").transform_calculate(value="datum.tip.Median")
        layers.append(values.mark_text(align="right", dx=-12, color=charts.INK, fontSize=12).encode(text="value:N"))
    return charts.finished(*layers, chosenRun="", **axis.signals, **charts.ROW_SIGNALS)
