"""The ops that cost the most time."""

from __future__ import annotations

from tfarrow.render import advice
from tfarrow.report import budgets, statements
from tfarrow.report.answers import Answer
from tfarrow.report.content import Panel, Section, View, joined, table_of
from tfarrow.report.subject import KINDS, Subject, by_kind

NO_OP_TIMINGS = f"No op was timed. {advice.OP_TIMINGS}"

_OP_HEADINGS = {
    "name": "Op",
    "self_ns": "Self time",
    "share": "Share",
    "op_type": "Type",
    "executions": "Executions",
    "mean_ns": "Mean",
    "max_ns": "Longest",
}
_TYPE_HEADINGS = {
    "op_type": "Type",
    "self_ns": "Self time",
    "share": "Share",
    "ops": "Ops",
    "executions": "Executions",
    "mean_ns": "Mean",
}
_CAPTION = "An op's self time is its time outside nested ops, summed over steps. Each kind of work has its own shares."


def ops_section(subject: Subject) -> Section:
    limit = subject.allowance(budgets.OPS)
    ops = subject.ask(
        subject.sql_of("top_ops", limit=statements.NO_LIMIT),
        order="self_ns DESC, name, op_type",
        by=["kind"],
        limit=limit,
    )
    types_sql = subject.sql_of("op_types", limit=statements.NO_LIMIT)
    types = subject.ask(types_sql, order="self_ns DESC, op_type", by=["kind"], limit=limit)
    views = list(map(_view, by_kind([*ops, *(answer for answer in types if answer.has("op_type"))])))
    panel = Panel("ops", "Top ops", views, joined(_CAPTION, subject.steps_counted), NO_OP_TIMINGS, part_label="Work")
    return Section("ops", "Top ops", [panel])


def _view(answer: Answer) -> View:
    work = KINDS[answer.rows[0]["kind"]]
    if "name" in answer.rows[0]:
        table = table_of(answer.rows, _OP_HEADINGS, bars="share", left_out=answer.left_out("ops", "this time"))
        return View(answer.run, [answer.origin], work, table=table)
    left_out = answer.left_out("types", "this time")
    table = table_of(answer.rows, _TYPE_HEADINGS, if_null={"op_type": "(unknown)"}, bars="share", left_out=left_out)
    return View(answer.run, [answer.origin], f"{work}, by type", table=table)
