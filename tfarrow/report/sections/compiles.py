"""The functions that were traced or compiled while a run was profiled."""

from __future__ import annotations

from tfarrow.report import budgets
from tfarrow.report.answers import Answer
from tfarrow.report.content import Panel, View, table_of
from tfarrow.report.subject import Subject

_COMPILES = "SELECT *, duration_ns + coalesce(tracing_ns, 0) AS total_ns FROM (\n{compiles}\n)"
_ORDER = "total_ns DESC, host, profile_id, offset_ns, function"
_HEADINGS = {
    "function": "Function",
    "total_ns": "Duration",
    "step": "Step",
    "which": "Which time",
    "tracing_ns": "Tracing",
    "duration_ns": "Compiling",
    "offset_ns": "Into the capture",
}
_WHICH = {True: "recompile", False: "first seen", None: "unknown"}
_IF_NULL = {"function": "(unnamed)", "step": "none"}
_CAPTION = "Every tracing or compile in the capture, warm-up included, with the step that it held up."
_ON_RECOMPILES = (
    "A recompile mostly means a new shape, dtype or static argument. JAX names the argument with "
    "JAX_EXPLAIN_CACHE_MISSES=1."
)
_WHEN_EMPTY = "The profile shows no function being traced or compiled. Only a trace records that, and not StepStats."


def compiles_panel(subject: Subject) -> Panel:
    sql = _COMPILES.format(compiles=subject.sql_of("compiles"))
    answers = subject.ask(sql, order=_ORDER, limit=subject.allowance(budgets.COMPILES), needs="trace_compiles")
    return Panel("compiles", "Compiles", list(map(_view, answers)), _CAPTION, _WHEN_EMPTY)


def _view(answer: Answer) -> View:
    rows = [row | {"which": _WHICH[row["is_recompile"]]} for row in answer.rows]
    headings = _HEADINGS | ({"host": "Host"} if len({row["host"] for row in rows}) > 1 else {})
    table = table_of(rows, headings, if_null=_IF_NULL, cut=answer.cut("compiles"))
    table.tones = ["bad" if row["is_recompile"] else "" for row in rows[: table.length]]
    return View(answer.run, [answer.origin], note=_ON_RECOMPILES if any(table.tones) else "", table=table)
