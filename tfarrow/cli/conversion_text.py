"""What `convert` tells its user: the problems, and what it added."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from tfarrow.cli.printing import complain, listed
from tfarrow.render.cells import printable
from tfarrow.render.words import counted

if TYPE_CHECKING:
    from tfarrow.ingest.conversion import Conversion
    from tfarrow.lake.manifest import Problem

_WORST_LAST = ("note", "warning", "error")


def print_problems(problems: Sequence[Problem], verbose: bool) -> None:
    """Prints a line for each error, and one for all the files that have the same warning or note."""
    alike: dict[tuple[str, ...], list[Problem]] = defaultdict(list)
    for problem in sorted(problems, key=lambda problem: _WORST_LAST.index(problem.severity)):
        alike[problem.severity, problem.text, problem.path if problem.severity == "error" else ""].append(problem)
    for group in alike.values():
        paths = listed([problem.path for problem in group], verbose)
        subject = paths if len(group) == 1 else f"each of {paths}"
        complain(group[0].severity, f"{subject} {printable(group[0].text)}")


def renamings(done: Conversion) -> Iterator[str]:
    for run, taken in done.renamed.items():
        yield f"The name {printable(taken)} belongs to another directory, so this run is {printable(run)}."


def summary(done: Conversion, lake: str, seconds: float, verbose: bool) -> str:
    if files := len({*done.converted, *done.refreshed}):
        heading = f"Converted {counted(files, 'file')} into {lake} in {seconds:.1f} s."
    elif done.unchanged and not done.damaged:
        heading = f"Nothing new for {lake}."
    else:
        heading = f"No profile was converted into {lake}."
    return "\n  ".join([heading, *_details(done, verbose)])


def _details(done: Conversion, verbose: bool) -> Iterator[str]:
    from tfarrow.lake.labels import LABEL_CONFLICT

    if done.converted or done.refreshed:
        yield f"{counted(len(done.runs), 'run')}: {listed(done.runs, verbose)}"
        rows = counted(done.rows.total(), "row")
        tables = [f"{table} {count:,}" for table, count in done.rows.most_common()]
        yield f"{rows}: {listed(tables, verbose)}" if tables else rows
    yield from renamings(done)
    if done.refreshed:
        yield f"{counted(len(done.refreshed), 'file')} read again, in place of what an older reader made."
    if done.unchanged:
        yield f"{counted(len(done.unchanged), 'file')} already in the lake."
    for reason, paths in sorted(done.passed_over.items()):
        names = paths if verbose else list(dict.fromkeys(path.rpartition("/")[2] for path in paths))
        yield f"{counted(len(paths), 'file')} passed over ({reason}): {listed(names, verbose)}"
    errors = [problem for problem in done.problems if problem.severity == "error"]
    if runs := [error.run for error in errors if error.code == LABEL_CONFLICT]:
        yield f"{counted(len(runs), 'run')} refused, for a label that contradicts yours: {listed(runs, verbose)}"
    if in_part := sum(error.source_id is not None for error in errors if done.committed):
        yield f"{counted(in_part, 'file')} converted only up to a damaged record; the table `problems` says where."
    if refused := len(errors) - in_part - len(runs):
        yield f"{counted(refused, 'file')} could not be converted; the table `problems` has the errors too."
