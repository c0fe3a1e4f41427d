"""Makes a job of each file that may hold something new. Most files that the lake has are not even opened."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from tfarrow.ingest.event_copies import event_files_by_run
from tfarrow.ingest.find import FoundFile
from tfarrow.ingest.job import Job
from tfarrow.ingest.naming import Naming, RunName
from tfarrow.ingest.options import Options
from tfarrow.ingest.stored_sources import StoredSources
from tfarrow.ingest.templates import fill_template
from tfarrow.lake.manifest import SourceEntry, State


@dataclass(frozen=True)
class Plan:
    jobs: list[Job]
    unchanged: list[SourceEntry]  # whose files have the size and times that they had
    renamed: dict[str, str]  # each run that gets a longer name, and the name that it met


def plan(
    files: Sequence[FoundFile], state: State, options: Options, is_due_for_refresh: Callable[[SourceEntry], bool]
) -> Plan:
    stored = StoredSources(state, files)
    naming = Naming(stored, files, options.given_type)
    jobs: list[Job] = []
    unchanged: list[SourceEntry] = []
    for file in files:
        given_run = None if options.run is None else fill_template(options.run, file)
        at_path = [entry for entry in stored.by_path.get(file.path, ()) if given_run in (None, entry.run)]
        stale = [entry for entry in at_path if is_due_for_refresh(entry)]
        untouched = [entry for entry in at_path if entry.stamp == file.stat and not file.is_in_memory]
        may_have_earlier_parts = options.refresh and len(at_path) > 1  # which an earlier release kept
        if stale:
            jobs += [Job.refreshing(file, entry) for entry in stale]
        elif untouched and not (may_have_earlier_parts or file.path in state.refusals):  # an error is told each time
            unchanged.append(untouched[-1])
        else:
            run = naming.run_of(file) if given_run is None else RunName(given_run, is_automatic=False)
            in_other_runs = [entry for entry in at_path if entry.run != run.name]
            jobs.append(
                Job(
                    file,
                    run.name,
                    run_is_automatic=run.is_automatic,
                    given_type=options.given_type,
                    given_step=options.given_step,
                    known=[*stored.by_run_and_file_name.get((run.name, file.name), ()), *in_other_runs],
                    watching=options.watching,
                )
            )
    event_files = event_files_by_run(state.sources_of(job.run for job in jobs))
    jobs = [replace(job, event_files=event_files[job.run]) if job.run in event_files else job for job in jobs]
    return Plan(jobs, unchanged, naming.renamed)
