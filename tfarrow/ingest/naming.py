"""Decides which run each file belongs to. Two directories share a run only when the user says so."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from itertools import chain, count
from typing import NamedTuple

from tfarrow.errors import InputError, UnrecognizedInput
from tfarrow.filesystems import is_gone, path_as_text
from tfarrow.ingest.find import FoundFile
from tfarrow.ingest.matching import match_by_content, open_input, prefixes_of
from tfarrow.ingest.stored_sources import StoredSources
from tfarrow.inputs.content import HEAD_BYTES
from tfarrow.lake.manifest import SourceEntry

_SHORT = -1  # in place of a beginning, for sources that were too short to have the one of their whole file


class RunName(NamedTuple):
    name: str
    is_automatic: bool  # after its directory, and not by the user


class _DirectoryRuns(NamedTuple):
    by_file_name: dict[str, RunName]  # for the files that the lake has from the directory
    of_new_files: RunName


class Naming:
    """Names the runs of one conversion's files. A directory keeps its run, even when it has moved."""

    def __init__(self, stored: StoredSources, files: Sequence[FoundFile], given_type: str | None) -> None:
        self.renamed: dict[str, str] = {}  # each longer name, and the one that was taken
        self._stored, self._given_type = stored, given_type
        self._taken: set[str] = set()  # by this conversion
        self._default_names = {file.default_run for file in files}
        self._claimed_by: dict[str, str] = {}  # the directory that took each new name
        self._files_in: dict[str, list[FoundFile]] = defaultdict(list)
        for file in files:
            self._files_in[file.directory].append(file)
        self._is_gone = cache(is_gone)
        self._sources_of_gone_directories = cache(self._find_sources_of_gone_directories)
        self._runs_of = cache(self._find_runs_of)

    def run_of(self, file: FoundFile) -> RunName:
        runs = self._runs_of(file.directory)
        return runs.by_file_name.get(file.name, runs.of_new_files)

    def _find_runs_of(self, directory: str) -> _DirectoryRuns:
        entries = self._stored.by_directory.get(directory) or self._entries_under_another_path(directory)
        by_file_name = {entry.name: RunName(entry.run, entry.run_is_automatic) for entry in entries}
        if automatic := [entry.run for entry in entries if entry.run_is_automatic]:
            return _DirectoryRuns(by_file_name, RunName(automatic[-1], is_automatic=True))
        # A run that the user named takes in the directory's later files, unless it was named after one file.
        if len({entry.run for entry in entries}) == 1 and os.path.splitext(entries[0].name)[0] not in entries[0].run:
            return _DirectoryRuns(by_file_name, RunName(entries[0].run, is_automatic=False))
        return _DirectoryRuns(by_file_name, RunName(self._claim_a_name(directory), is_automatic=True))

    def _claim_a_name(self, directory: str) -> str:
        """Takes the default name, or a longer one if that is taken. Only a directory with a profile has a claim."""
        name = default = self._files_in[directory][0].default_run
        if name in self._claimed_by and not self._holds_profiles(self._claimed_by[name]):
            self._taken.discard(name)
        if self._is_taken(name) and self._holds_profiles(directory):
            name = self._longer_name(directory, default)
            self.renamed[name] = default
        if not self._is_taken(name):
            self._taken.add(name)
            self._claimed_by[name] = directory
        return name

    def _is_taken(self, name: str) -> bool:
        return name in self._taken or self._stored.has_run(name)

    def _longer_name(self, directory: str, default: str) -> str:
        """The shortest free name that has more of the directory's parents in it, or else one with a number."""
        folders = re.findall("[^/]+", path_as_text(directory))
        default_length = default.count("/") + 1
        with_parents = ("/".join(folders[-length:]) for length in range(default_length + 1, len(folders) + 1))
        numbered = (f"{default}~{number}" for number in count(2))
        candidates = chain(with_parents, numbered)
        return next(name for name in candidates if not self._is_taken(name) and name not in self._default_names)

    def _entries_under_another_path(self, directory: str) -> list[SourceEntry]:
        """The sources of the directory that this one was moved or copied from, if any."""
        files = self._files_in[directory]
        original = self._moved_source_among(files) or self._source_if_all_are_copies(files)
        return self._stored.by_directory[original.directory] if original else []

    def _moved_source_among(self, files: Sequence[FoundFile]) -> SourceEntry | None:
        for file in files:
            by_beginning = self._sources_of_gone_directories(file.name)
            alike = by_beginning.get(self._beginning_of(file), []) if by_beginning else []
            if entry := self._match(file, alike) or self._half_written(file, [*alike, *by_beginning.get(_SHORT, ())]):
                return entry
        return None

    def _source_if_all_are_copies(self, files: Sequence[FoundFile]) -> SourceEntry | None:
        """One of the sources of the like-named run, if the files hold nothing but what that run has."""
        if not self._is_taken(files[0].default_run):
            return None
        original: SourceEntry | None = None
        for file in files:
            entry = self._match(file, self._stored.by_run_and_file_name.get((file.default_run, file.name), ()))
            has_grown = entry is not None and entry.can_grow and entry.stamp.size != file.size
            if has_grown or (entry is None and self._is_profile(file)):
                return None
            original = original or entry
        return original

    def _find_sources_of_gone_directories(self, file_name: str) -> dict[int | None, list[SourceEntry]]:
        """Keyed by their beginning, since a sweep can have thousands of files of one name."""
        by_beginning: dict[int | None, list[SourceEntry]] = defaultdict(list)
        for entry in self._stored.named(file_name):
            # Two experiments can well have the same graph or device list, but not the same timings or events.
            identifies_a_run = (entry.timed or entry.can_grow) and entry.extent.length > 0
            if identifies_a_run and self._is_gone(entry.directory):
                by_beginning[entry.beginning].append(entry)
                if entry.extent.length < HEAD_BYTES and not entry.can_grow:
                    by_beginning[_SHORT].append(entry)
        return by_beginning

    def _holds_profiles(self, directory: str) -> bool:
        return any(map(self._is_profile, self._files_in[directory]))

    def _is_profile(self, file: FoundFile) -> bool:
        """True of a damaged one too."""
        try:
            with open_input(file, self._given_type):
                return True
        except InputError as error:
            return not isinstance(error, UnrecognizedInput)

    def _match(self, file: FoundFile, candidates: Sequence[SourceEntry]) -> SourceEntry | None:
        try:
            return match_by_content(file, file.default_run, self._given_type, candidates)
        except InputError:
            return None

    def _half_written(self, file: FoundFile, candidates: Sequence[SourceEntry]) -> SourceEntry | None:
        try:
            return next(iter(prefixes_of(file, self._given_type, candidates)), None)
        except InputError:
            return None

    def _beginning_of(self, file: FoundFile) -> int | None:
        try:
            with open_input(file, self._given_type) as opened:
                return opened.beginning
        except InputError:
            return None
