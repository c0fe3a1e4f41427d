"""Time by name scope, as the boxes of an icicle, which icicle.js draws."""

from __future__ import annotations

from tfarrow.render.cells import duration, printable
from tfarrow.report import budgets
from tfarrow.report.answers import Answer
from tfarrow.report.content import Panel, Row, Section, View, joined, percent
from tfarrow.report.sections.ops import NO_OP_TIMINGS
from tfarrow.report.subject import KINDS, Subject, by_kind
from tfarrow.sql.measuring import CHOSEN

_DEEPEST_LEVEL = 12
_SCOPES = f"""\
WITH totals AS (
    SELECT run, kind, name, sum(self_ns) AS self_ns FROM op_times({CHOSEN})
    GROUP BY run, kind, name HAVING sum(self_ns) > 0
), prefixes AS (
    SELECT name, depth, coalesce(array_to_string(parts[:depth], '/'), '') AS scope, parts[depth] AS label
    FROM (SELECT DISTINCT name, string_split(name, '/') AS parts FROM totals),
        unnest(range(least(len(parts), {_DEEPEST_LEVEL}) + 1)) AS levels(depth)
)
SELECT run, kind, depth, scope, label, sum(self_ns)::BIGINT AS self_ns
FROM totals JOIN prefixes USING (name)
GROUP BY run, kind, depth, scope, label"""
_CAPTION = (
    "A box is as wide as the self time of the ops whose names begin with it. Click a box to zoom in, and one above it "
    "to zoom out. With a keyboard, the arrows move, Enter zooms in and Escape zooms out."
)


def scopes_section(subject: Subject) -> Section:
    limit = subject.allowance(budgets.SCOPES)
    answers = subject.ask(_SCOPES, order="self_ns DESC, depth, scope", by=["kind"], limit=limit)
    views, caption = list(map(_view, by_kind(answers))), joined(_CAPTION, subject.steps_counted)
    panel = Panel("scopes", "Time by name scope", views, caption, NO_OP_TIMINGS, is_icicle=True, part_label="Work")
    return Section("scopes", "Name scopes", [panel])


def _view(answer: Answer) -> View:
    """No scope has more time than its parent, so the whole is first, and each row comes after its parent's."""
    whole, work = answer.rows[0]["self_ns"], KINDS[answer.rows[0]["kind"]]
    places = {(row["depth"], row["scope"]): place for place, row in enumerate(answer.rows)}
    marks: list[Row] = [
        {
            "parent": places.get((row["depth"] - 1, row["scope"].rpartition("/")[0])),
            "width": float(f"{row['self_ns'] / whole:.5g}"),
            "text": printable(row["label"]) if row["depth"] else f"all {work}",
            "time": duration(row["self_ns"]),
            "share": percent(row["self_ns"] / whole),
        }
        for row in answer.rows
    ]
    return View(answer.run, [answer.origin], work, answer.left_out("scopes"), marks)
