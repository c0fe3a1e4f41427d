"""`Summary`: what `Lake.summary` returns."""

from __future__ import annotations

from collections.abc import Sequence

from tfarrow.analyses.findings import summarize
from tfarrow.analyses.findings.values import RunSummary
from tfarrow.analyses.rows import fetch, result_of
from tfarrow.errors import QueryError
from tfarrow.render.html import preformatted_html
from tfarrow.render.shell import quoted
from tfarrow.screens.run_screen import WIDTH, Place, screen
from tfarrow.sql.database import Database
from tfarrow.sql.measuring import Choice
from tfarrow.sql.result import Result
from tfarrow.sql.selection import Runs
from tfarrow.tables.declaration import DOUBLE, INT64, RUN, TEXT, Column
from tfarrow.tables.run_views import STARTED_AT

COLUMNS = (
    RUN,
    Column("rank", INT64, "1 has the most time to win."),
    Column("topic", TEXT, "The kind of finding, such as `input` or `communication`."),
    Column("time_to_win_ns", INT64, "The most that a step could gain. Null for a run with no timings."),
    Column("share", DOUBLE, "That as a part of the step."),
    Column("problem", TEXT, "What was found."),
    Column("advice", TEXT, "What to try."),
    Column("command", TEXT, "The command that shows more."),
)

# Keras writes a run for validation beside the one that it profiles, and a moment later.
_LATEST_FIRST = f"""
    SELECT run, coalesce(is_timed, false) AS is_timed
    FROM (SELECT run, max(modified_at) AS modified_at FROM sources GROUP BY run)
    LEFT JOIN (
        SELECT run, max(timed_rows) > 0 AS is_timed, {STARTED_AT} AS started_at FROM profiles GROUP BY run
    ) USING (run)
    ORDER BY 2 DESC, started_at DESC NULLS LAST, modified_at DESC NULLS LAST, run DESC"""


class Summary(Result):
    """It prints as a screen for each run. Its rows are the findings, and `runs` has all that the screens show."""

    def __init__(self, runs: Sequence[RunSummary], place: Place, note: str = "") -> None:
        rows = [
            vars(finding)
            | {
                "run": summary.run,
                "rank": rank,
                "command": " ".join(map(quoted, place.words_of(finding.more, summary.run))),
            }
            for summary in runs
            for rank, finding in enumerate(summary.findings, 1)
        ]
        super().__init__(result_of(COLUMNS, rows).to_arrow(), note)
        self.runs = list(runs)
        self._place = place

    def to_text(self, width: int = WIDTH) -> str:
        return "\n\n\n".join(screen(summary, self._place, self.note, width) for summary in self.runs)

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        return preformatted_html(self.to_text())


def summary_of(database: Database, lake: str, runs: Runs, choice: Choice) -> Summary:
    """Of the runs that `runs` picks, or else of the latest. `lake` is the path for the commands to name."""
    count, note = len(database.select()), ""
    if not count:
        raise QueryError(f"{lake} has no runs.")
    if runs is None and count > 1:
        latest, *others = fetch(database, _LATEST_FIRST)
        which = " that has timings" if latest["is_timed"] and not all(one["is_timed"] for one in others) else ""
        runs = latest["run"]
        note = f"Of {count:,} runs, this is the latest{which}. Choose others with --run; `tfarrow runs` lists them."
    chosen = database.only(runs)
    choice.require_steps(chosen)
    return Summary(summarize(chosen, choice), Place(lake, count > 1, choice), note)
