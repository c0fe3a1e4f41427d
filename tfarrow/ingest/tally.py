"""Sums the outcomes of a conversion's jobs up, for its user."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable

from tfarrow import readers
from tfarrow.ingest.conversion import Conversion
from tfarrow.ingest.job import Outcome, Status
from tfarrow.inputs.message import NO_TIMINGS
from tfarrow.lake import catalog
from tfarrow.lake.manifest import Part, Problem, State
from tfarrow.lake.missing_timings import without_needless_notes

_OUTDATED = "no longer holds what an older reader converted, so those rows stay as they are."


class Tally:
    def __init__(self) -> None:
        self.problems: list[Problem] = []
        self.unchanged: set[str] = set()
        self.renamed: dict[str, str] = {}
        self.passed_over: dict[str, list[str]] = defaultdict(list)
        self._converted: list[str] = []
        self._refreshed: set[str] = set()
        self._runs: set[str] = set()
        self._rows: Counter[str] = Counter()

    def count_rows(self, parts: Iterable[Part]) -> None:
        for part in parts:
            self._rows[part.table] += part.rows

    def count(self, outcome: Outcome) -> None:
        file = outcome.job.file
        self.problems += new_problems(outcome)
        if outcome.status is Status.UNCHANGED:
            self.unchanged.add(file.path)
        elif outcome.status is Status.PASSED_OVER:
            self.passed_over[outcome.reason].append(file.path)
        elif outcome.entry:
            if outcome.status is Status.REFRESHED:
                self._refreshed.add(file.path)
            else:
                self._converted.append(file.path)
            self._runs.add(outcome.entry.run)

    def conversion(self, state: State, committed: bool) -> Conversion:
        noted = {problem.source_id for problem in self.problems if problem.code == NO_TIMINGS}
        entries = without_needless_notes([state.sources[one] for one in noted if one in state.sources], state)
        needless = {entry.source_id for entry in entries if all(note.code != NO_TIMINGS for note in entry.notes)}
        standing = (one for one in self.problems if one.code != "not_refreshed" or _is_stale(one.source_id, state))
        problems = sorted(dict.fromkeys(standing), key=lambda problem: problem.path)
        runs = sorted(self._runs)
        return Conversion(
            converted=sorted(self._converted),
            refreshed=sorted(self._refreshed),
            unchanged=sorted(self.unchanged.difference(self._converted, self._refreshed)),
            passed_over={reason: sorted(paths) for reason, paths in self.passed_over.items()},
            problems=[one for one in problems if one.code != NO_TIMINGS or one.source_id not in needless],
            runs=runs,
            rows=self._rows,
            renamed={run: self.renamed[run] for run in runs if run in self.renamed},
            committed=committed,
        )


def _is_stale(source_id: int | None, state: State) -> bool:
    """False of a source that was half written, and that its whole file has replaced by now."""
    return source_id in state.sources and state.sources[source_id].reader_version < readers.VERSION


def new_problems(outcome: Outcome) -> list[Problem]:
    """Those of its problems that the user has not been told of in an earlier conversion."""
    if outcome.status is Status.OUTDATED:
        (stale,) = outcome.job.known
        return [Problem(stale.run, stale.path, "warning", "not_refreshed", _OUTDATED, stale.source_id)]
    own = [outcome.problem] if outcome.problem else []
    if outcome.entry is None:
        return own
    told = {note.text for note in outcome.stored.notes} if outcome.stored else set()
    return own + [problem for problem in catalog.problems_of(outcome.entry) if problem.text not in told]
