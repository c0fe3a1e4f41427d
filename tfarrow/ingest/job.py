"""A job is one file to read, and its outcome is what became of it. Both can be pickled, to go to a worker and back."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from enum import Enum

from tfarrow.ingest.event_copies import EventFiles
from tfarrow.ingest.find import FoundFile
from tfarrow.lake.manifest import Problem, SourceEntry


@dataclass(frozen=True)
class Job:
    file: FoundFile
    run: str
    _: KW_ONLY
    run_is_automatic: bool  # named after its directory, and not by the user
    given_type: str | None = None
    given_step: int | None = None
    known: Sequence[SourceEntry] = ()  # the stored sources that the file may be, or may have grown from
    event_files: EventFiles = field(default_factory=EventFiles)  # of its run, of which it may be a copy
    refresh: bool = False  # read the one known source again from its start, if the file still holds it
    watching: bool = False  # tell a grown file by the edges of its old content, without reading what is between

    @classmethod
    def refreshing(cls, file: FoundFile, entry: SourceEntry) -> Job:
        return cls(
            file,
            entry.run,
            run_is_automatic=entry.run_is_automatic,
            given_type=entry.given_type,
            given_step=entry.given_step,
            known=[entry],
            refresh=True,
        )


class Status(Enum):
    CONVERTED = "converted"
    REFRESHED = "refreshed"
    UNCHANGED = "unchanged"
    OUTDATED = "outdated"  # it was to be refreshed, but the file holds something else now
    PASSED_OVER = "passed over"
    DAMAGED = "damaged"
    DEFERRED = "deferred"  # it may be a copy of another job's file, and is judged once that one is in the lake


@dataclass(frozen=True)
class Outcome:
    job: Job
    status: Status
    _: KW_ONLY
    entry: SourceEntry | None = None  # as it is to be stored
    stored: SourceEntry | None = None  # the entry in the lake that it replaces
    earlier_parts: Sequence[SourceEntry] = ()  # of the same file, half written, whose rows go
    problem: Problem | None = None  # with an entry too, if the entry has the records before some damage
    reason: str = ""  # for passing it over
    failed_id: int | None = None  # of the rows that a damaged file may have given before the damage showed

    @property
    def changes_a_source(self) -> bool:
        return self.entry is not None and self.entry != self.stored

    @property
    def has_rows(self) -> bool:
        if self.status is Status.REFRESHED:
            return True
        records_before = self.stored.extent.records if self.stored else 0
        return self.entry is not None and self.entry.extent.records > records_before
