"""Keeps a lake current while its inputs are being written."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager

from tfarrow.errors import UnreadableInput, UsageError, WorkerError, WriteError
from tfarrow.filesystems import is_uri
from tfarrow.ingest.conversion import Conversion
from tfarrow.ingest.convert import convert
from tfarrow.ingest.find import FoundFile, find
from tfarrow.ingest.options import Options
from tfarrow.ingest.reading import SETTLED_BY_MORE_RECORDS
from tfarrow.lake.manifest import Problem
from tfarrow.lake.writer import Writer
from tfarrow.upkeep.compaction import compact_lightly

_LEAST_QUIET_SECONDS = 1


def watch(
    writing: Callable[[], AbstractContextManager[Writer]],
    inputs: Sequence[str],
    lake: str,
    options: Options,
    interval: float,
) -> Iterator[Conversion]:
    """Yields what each look did. Only the first can fail: after it, what fails is reported and tried again."""
    changes = _Changes(interval)

    is_first = True
    while True:
        warnings: list[Problem] = []
        done = Conversion()
        try:
            due = changes.due(find(inputs, lake) if is_first else _find_what_is_there(inputs, lake, warnings))
            if due or is_first:  # the first look makes the lake, even if it stays empty
                with writing() as writer:
                    writer.is_piecemeal = True
                    done = convert(writer, due, options)
                    changes.mark_handled(due, done)
                    compact_lightly(writer)
        except (WriteError, WorkerError) as error:
            if is_first:
                raise
            warnings.append(Problem("", lake, "warning", "retrying", f"is behind, for now. {error}"))
        # An event file that is being written is often cut short, or has no timings yet.
        done.problems = warnings + [one for one in done.problems if one.code not in SETTLED_BY_MORE_RECORDS]
        is_first = False
        yield done
        time.sleep(interval)


def _find_what_is_there(inputs: Sequence[str], lake: str, problems: list[Problem]) -> list[FoundFile]:
    """Finds the files, and adds to `problems` each input that is gone for now, as when a run is started afresh."""
    try:
        return find(inputs, lake)
    except UsageError:
        found: dict[str, FoundFile] = {}
    for given in inputs:
        try:
            found = {file.path: file for file in find([given], lake)} | found
        except UsageError as error:
            problems.append(Problem("", given, "warning", "retrying", f"is not seen, for now. {error}"))
    return list(found.values())


class _Changes:
    """Tells which files to open: those that have changed, once it is safe."""

    def __init__(self, interval: float) -> None:
        self._interval = interval
        self._handled: dict[str, FoundFile] = {}
        self._last_look: dict[str, FoundFile] | None = None

    def due(self, found: list[FoundFile]) -> list[FoundFile]:
        due = [file for file in found if self._handled.get(file.path) != file and self._is_ready(file)]
        self._last_look = {file.path: file for file in found}
        return due

    def _is_ready(self, file: FoundFile) -> bool:
        """Waits until a file has stayed the same, since half a message can be a valid one."""
        if "tfevents" in file.name or is_uri(file.path):  # records and objects come whole
            return True
        if self._last_look is None:
            return time.time_ns() - file.stat.changed_ns > max(self._interval, _LEAST_QUIET_SECONDS) * 1e9
        return self._last_look.get(file.path) == file

    def mark_handled(self, files: list[FoundFile], done: Conversion) -> None:
        unread = {problem.path for problem in done.problems if problem.code == UnreadableInput.code}
        self._handled |= {file.path: file for file in files if file.path not in unread}
