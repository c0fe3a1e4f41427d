"""Removes runs and changes their labels. Each is one commit, on the runs that were picked when it began."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Set

from tfarrow.errors import UsageError
from tfarrow.lake.folder import Folder
from tfarrow.lake.manifest import REMOVE, Change, State
from tfarrow.lake.writer import Writer
from tfarrow.sql.selection import Runs, select_runs


def removable(folder: Folder, state: State, selectors: Runs, before: float | None) -> list[str]:
    """Picks runs, among them those whose every file was refused, which have rows in `problems`."""
    runs = sorted({*state.runs, *(problem.run for problem in state.refusals.values())})
    if selectors is not None:
        runs = select_runs(state, selectors, runs)
    if before is None:
        return runs
    from tfarrow.upkeep.expiry import runs_before  # which imports DuckDB

    return sorted(runs_before(folder, state, before).intersection(runs))


def remove(writer: Writer, selectors: Runs, before: float | None) -> list[str]:
    picked_in = writer.state
    runs = set(removable(writer.folder, picked_in, selectors, before))

    def build(state: State) -> Change:
        if before is not None:  # a run that has got new data meanwhile is old no longer
            runs.difference_update([run for run in runs if state.sources_of([run]) != picked_in.sources_of([run])])
        change = Change(
            sources_removed=[entry.source_id for entry in state.sources_of(runs)],
            refusals={path: None for path, problem in state.refusals.items() if problem.run in runs},
            labels={run: {} for run in state.labels if run in runs},
        )
        writer.drop_rows(change, set(change.sources_removed))
        return change

    if writer.commit(REMOVE, build):
        writer.erase()
    return sorted(runs)


def label(writer: Writer, selectors: str | Iterable[str], given: Mapping[str, str], unset: Set[str]) -> list[str]:
    if not given and not unset:
        raise UsageError("Give a label to set or to unset.")
    if both := sorted(unset & given.keys()):
        raise UsageError(f"The label {both[0]!r} cannot be both set and unset.")
    runs = select_runs(writer.state, selectors, writer.state.runs)
    if unknown := sorted(unset - {key for run in runs for key in writer.state.labels.get(run, {})}):
        raise UsageError(
            f"None of these runs was given a label {unknown[0]!r}. One from a path or a file cannot be unset."
        )

    def build(state: State) -> Change:
        change = Change()
        for run in sorted(set(runs).intersection(state.runs)):
            had = state.labels.get(run, {})
            now = {key: value for key, value in {**had, **given}.items() if key not in unset}
            if now != had:
                change.labels[run] = now
        return change

    writer.commit("label", build)
    return runs
