"""`convert`, and its progress bar."""

from __future__ import annotations

import signal
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from typing import TYPE_CHECKING, Any

import click

from tfarrow.cli import interrupts
from tfarrow.cli.conversion_text import print_problems, renamings, summary
from tfarrow.cli.options import example, pairs_option
from tfarrow.cli.printing import listed
from tfarrow.cli.status import BAD_RESULT
from tfarrow.errors import TfarrowWarning, UsageError
from tfarrow.render.cells import printable
from tfarrow.render.words import counted

if TYPE_CHECKING:
    from tfarrow.ingest.conversion import Conversion
    from tfarrow.lake.manifest import Problem

_DEFAULT_INTERVAL = 5  # seconds


@click.command(epilog=example("tfarrow convert logs/ -o lake --label commit=3f2a"))
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True)
@click.option("-o", "--output", "lake", metavar="LAKE", required=True, help="The lake to add to, or to create.")
@click.option(
    "--run", metavar="NAME", help="The run for every file; may hold {stem} and {dir}. Default: its directory."
)
@pairs_option("--label", "labels", "A label for each run.")
@click.option(
    "--type", metavar="TYPE", help="The message type, such as CostGraphDef, where the content leaves it open."
)
@click.option("-j", "--jobs", type=click.IntRange(1), metavar="N", help="Cores to use. Default: all.")
@click.option("--strict", is_flag=True, help="Add nothing, and exit 1, if any input has an error or a warning.")
@click.option("--refresh", is_flag=True, help="Read again the inputs that an older reader converted.")
@click.option("--newer-than", metavar="AGE", help="Pass over directories whose files are all older, as in 30d.")
@click.option("--watch", is_flag=True, help="Keep converting what changes, until Ctrl-C.")
@click.option("--interval", type=float, metavar="SECONDS", help="Time between the looks of --watch. Default: 5.")
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster. Needs the extra `dask`.")
@click.option("-v", "--verbose", is_flag=True, help="Name every run, and every file that was passed over.")
def convert(
    inputs: tuple[str, ...],
    lake: str,
    strict: bool,
    newer_than: str | None,
    watch: bool,
    interval: float | None,
    scheduler: str | None,
    verbose: bool,
    **options: Any,
) -> None:
    """Convert profiles, or directory trees of them, into a lake.

    It only adds: what the lake already has is skipped. Exit status 1 means that an input was damaged
    or refused, and the rest is converted. Inputs and LAKE may be s3:// or gs:// URIs.
    """
    started = time.perf_counter()
    if watch and strict:
        raise UsageError("--strict cannot go with --watch, where a file that is being written ends inside a record.")
    if watch and newer_than:
        raise UsageError("--newer-than cannot go with --watch.")
    if interval is not None and not watch:
        raise UsageError("--interval is for --watch.")
    if watch:
        interrupts.count_as_success()
    from tfarrow.api import Lake
    from tfarrow.ingest.cluster import connected

    with connected(scheduler) if scheduler else nullcontext() as client, warnings.catch_warnings():
        warnings.simplefilter("ignore", TfarrowWarning)  # the summary has them
        if watch:
            seconds = _DEFAULT_INTERVAL if interval is None else interval
            looks = Lake(lake).watch(inputs, interval=seconds, executor=client, **options)
            _follow(looks, printable(lake), verbose)
            return
        with _progress_bar() as progress:
            done = Lake(lake).convert(
                inputs, strict=strict, newer_than=newer_than, executor=client, progress=progress, **options
            )
    print_problems(done.problems, verbose)
    click.echo(summary(done, printable(lake), time.perf_counter() - started, verbose))
    if done.damaged:
        raise click.exceptions.Exit(BAD_RESULT)


def _follow(looks: Iterator[Conversion], lake: str, verbose: bool) -> None:
    """Prints a line for each look that added something. Being stopped is how it is meant to end."""
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    told: set[Problem] = set()
    with suppress(KeyboardInterrupt):
        for number, done in enumerate(looks):
            print_problems([problem for problem in done.problems if problem not in told], verbose)
            told.update(done.problems)
            for line in renamings(done):
                click.echo(line)
            if files := len(done.converted) + len(done.refreshed):
                added = f"{counted(done.rows.total(), 'row')} from {counted(files, 'file')}"
                click.echo(f"{time.strftime('%H:%M:%S')} {added}: {listed(done.runs, verbose)}")
            if number == 0:
                click.echo(f"Keeping {lake} current. Press Ctrl-C to stop.", err=True)
    signal.signal(signal.SIGTERM, before)


@contextmanager
def _progress_bar() -> Iterator[Callable[[int, int], None] | None]:
    if not sys.stderr.isatty():
        yield None
        return
    from rich import progress
    from rich.console import Console

    columns = progress.BarColumn(), progress.DownloadColumn(binary_units=True), progress.TimeRemainingColumn()
    with progress.Progress("Converting", *columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("", total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
