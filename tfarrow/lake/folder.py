"""The files of a lake. Nothing else knows where they lie.

LAKE/<table>/part-<commit>-<random>.parquet
LAKE/_manifests/00000000.json, 00000001.json, ..., snapshot.json
LAKE/views.sql, README.md
LAKE/_staging/<writer>/...       parts that are not committed; no name there ends in .parquet
LAKE/_views/...                  second names of the parts that views.sql must find after they are replaced
LAKE/_set_aside/<table>/...      files that are named as parts, and that this lake did not write
"""

from __future__ import annotations

import re
import secrets
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable
from contextlib import AbstractContextManager, suppress
from datetime import timedelta
from itertools import chain, count
from typing import NamedTuple, TypeVar

from tfarrow.columns import hashing
from tfarrow.errors import LakeError
from tfarrow.filesystems import exists, open_file

MANIFESTS = "_manifests"  # the folder that marks a lake
STAGING = "_staging"
SET_ASIDE = "_set_aside"
GRACE = timedelta(days=1)  # a writer or a lease that cannot be asked, and has been idle for so long, is taken for dead
_MANIFEST_NAME = re.compile(r"\d{8,}\.json")
PART_NAME = re.compile(r"part-(\d{8,})-([0-9a-f]{16})\.parquet")
_RANDOM_DIGITS, _SIGNATURE_DIGITS = 10, 6  # of the sixteen in a part's name
_Item = TypeVar("_Item")
_Value = TypeVar("_Value")


def new_token() -> str:
    return secrets.token_hex(8)


def staged_path(staging: str, token: str) -> str:
    return f"{staging}/{token}.staged"


def commit_of(name: str) -> int | None:
    """The one commit that can add a part of this name. None for any other file."""
    match = PART_NAME.fullmatch(name)
    return int(match[1]) if match else None


class Move(NamedTuple):
    """A staged part, and the name that it is to have in its table's folder."""

    table: str
    token: str
    name: str


class Folder(ABC):
    """What a commit needs of a file system or an object store."""

    keeps_open_files = False  # whether a reader can go on with a file that has been deleted

    def __init__(self, given: str, path: str) -> None:
        self.given, self.path = given, path

    def __str__(self) -> str:
        return self.given

    def part_path(self, table: str, name: str) -> str:
        return f"{self.path}/{table}/{name}"

    def part_name(self, commit: int, token: str, first_digest: str) -> str:
        """The name is signed with the lake's path and first manifest, so no other lake has it, and no copy of this."""
        random = token[:_RANDOM_DIGITS]
        signature = f"{hashing.id_of(self.path, first_digest, commit, random):016x}"[-_SIGNATURE_DIGITS:]
        return f"part-{commit:08}-{random}{signature}.parquet"

    def has_signed(self, name: str, first_digest: str) -> bool:
        match = PART_NAME.fullmatch(name)
        return match is not None and name == self.part_name(int(match[1]), match[2], first_digest)

    def set_aside(self, table: str, name: str) -> str:
        """Moves a file out of a table's folder, and returns its new path. It overwrites nothing."""
        folders = chain([SET_ASIDE], (f"{SET_ASIDE}/{number}" for number in count(2)))
        path = next(one for folder in folders if not exists(one := f"{self.path}/{folder}/{table}/{name}"))
        with suppress(FileNotFoundError):  # another writer was first
            self._move(self.part_path(table, name), path)
        return path

    def give_second_names(self, parts: Collection[tuple[str, str]], staging: str) -> dict[str, str]:
        """For each part's name, a path within the lake that outlasts the part for a while. A store gives none."""
        return {}

    def expire_second_names(self, in_use: Collection[str], at_once: bool = False) -> None:  # noqa: B027
        """Deletes those of other parts than the named ones, once their time is up."""

    def manifest_path(self, number: int) -> str:
        return f"{self.path}/{MANIFESTS}/{number:08}.json"

    @property
    def snapshot_path(self) -> str:
        return f"{self.path}/{MANIFESTS}/snapshot.json"

    def count_manifests(self) -> int:
        names = filter(_MANIFEST_NAME.fullmatch, self._names_in(f"{self.path}/{MANIFESTS}"))
        return max((int(name.removesuffix(".json")) + 1 for name in names), default=0)

    def read(self, path: str) -> bytes | None:
        try:
            with open_file(path) as file:
                return bytes(file.read())
        except FileNotFoundError:
            return None

    def each(self, call: Callable[[_Item], _Value], items: Iterable[_Item]) -> Iterable[_Value]:
        """As `map`, for calls that wait on this folder's files."""
        return map(call, items)

    def release(self, staging: str, moves: Collection[Move]) -> None:
        """Deletes the staged copies of committed parts, which would keep their space in use once those are replaced."""
        with suppress(OSError):  # they go with the staging folder anyway
            list(self.each(self.delete, [staged_path(staging, move.token) for move in moves]))

    def _refuse_if_in_use(self) -> None:
        # The listing comes first, because another writer may be making the same lake.
        if any(name[0] != "." and name != STAGING for name in self._names_in(self.path)) and not self.is_lake():
            raise LakeError(f"{self} is not empty and is not a lake. Name a new or empty directory.")

    @abstractmethod
    def _names_in(self, path: str) -> list[str]: ...

    @abstractmethod
    def _move(self, path: str, to: str) -> None: ...

    @abstractmethod
    def is_lake(self) -> bool: ...

    @abstractmethod
    def create(self) -> None: ...

    @abstractmethod
    def table_files(self, tables: Collection[str]) -> list[tuple[str, str]]:
        """Table and name of everything in these tables' folders, whether or not a manifest names it."""

    @abstractmethod
    def lock(self) -> AbstractContextManager[None]: ...

    @abstractmethod
    def excludes_other_writers(self, staging: str) -> bool:
        """Whether the writer of this staging folder, inside `lock`, can be sure that no other is committing."""

    @abstractmethod
    def lease(self) -> AbstractContextManager[None]:
        """Asks writers to put off the merges that nobody asked for, which would replace parts that are being read."""

    @abstractmethod
    def unless_leased(self) -> AbstractContextManager[bool]:
        """Gives whether no reader has a lease."""

    @abstractmethod
    def staging(self) -> AbstractContextManager[str]:
        """Makes a folder for one writer, and clears those of dead writers."""

    @abstractmethod
    def move_in(self, staging: str, moves: Collection[Move]) -> None: ...

    @abstractmethod
    def publish_manifest(self, number: int, content: bytes, staging: str) -> bool:
        """Writes the manifest, at which the commit takes effect. False if another writer has the number."""

    @abstractmethod
    def replace_file(self, path: str, content: bytes, staging: str) -> None: ...

    @abstractmethod
    def delete(self, path: str) -> None:
        """Deletes a file, which may be gone already."""
