"""A lake in an object store. There is no lock: of the writers that want a manifest's number, the store lets one win."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import cached_property
from typing import TypeVar

from tfarrow.errors import LakeError
from tfarrow.filesystems import checked_uri, delete_object, find_object, list_objects, locate, upload
from tfarrow.lake.conditional_writes import ConditionalWriter
from tfarrow.lake.folder import GRACE, MANIFESTS, STAGING, Folder, Move, new_token, staged_path

_LEASES = "_leases"
_REQUESTS_AT_ONCE = 16
_Item = TypeVar("_Item")
_Value = TypeVar("_Value")


class BucketFolder(Folder):
    def __init__(self, given: str) -> None:
        super().__init__(given, checked_uri(given))

    def each(self, call: Callable[[_Item], _Value], items: Iterable[_Item]) -> Iterable[_Value]:
        with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
            yield from pool.map(call, items)

    def _names_in(self, path: str) -> list[str]:
        return [info.base_name for _, info in list_objects(path, recursive=False)]

    def _move(self, path: str, to: str) -> None:
        filesystem, key = locate(path)
        filesystem.move(key, locate(to)[1])

    def is_lake(self) -> bool:
        # The first manifest spares listing them all, but a lake that has lost it is still one.
        return bool(find_object(self.manifest_path(0)) or self._names_in(f"{self.path}/{MANIFESTS}"))

    def create(self) -> None:
        self._refuse_if_in_use()

    def table_files(self, tables: Collection[str]) -> list[tuple[str, str]]:
        below = (uri.removeprefix(f"{self.path}/") for uri, info in list_objects(self.path) if info.is_file)
        places = (path.partition("/") for path in below)
        return [(table, name) for table, _, name in places if name and table in tables]

    def lock(self) -> AbstractContextManager[None]:
        return nullcontext()

    def excludes_other_writers(self, staging: str) -> bool:
        return False

    @contextmanager
    def lease(self) -> Iterator[None]:
        """Leaves an object for as long as the lease lasts, if this reader has the right to."""
        path = f"{self.path}/{_LEASES}/{new_token()}"
        with suppress(OSError):
            upload(path, b"")
        try:
            yield
        finally:
            with suppress(OSError):
                self.delete(path)

    @contextmanager
    def unless_leased(self) -> Iterator[bool]:
        is_free = True
        for uri, info in list_objects(f"{self.path}/{_LEASES}"):
            if time.time() - info.mtime_ns / 1e9 < GRACE.total_seconds():
                is_free = False
            else:
                self.delete(uri)
        yield is_free

    @contextmanager
    def staging(self) -> Iterator[str]:
        path = f"{self.path}/{STAGING}/{new_token()}"
        try:
            self._conditional.put_if_absent(f"{path}/alive", b"1")
            # A store that overwrites instead would let one writer's commit erase another's.
            if self._conditional.put_if_absent(f"{path}/alive", b"2"):
                raise LakeError(f"The store of {self} ignores conditional writes, so a lake there would not be safe.")
            self._clear_dead_staging(path)
            yield path
        finally:
            self._delete_folder(path)

    def _clear_dead_staging(self, own: str) -> None:
        last_written: dict[str, float] = defaultdict(float)  # by folder
        for uri, info in list_objects(f"{self.path}/{STAGING}"):
            if info.is_file:
                folder = uri.rpartition("/")[0]
                last_written[folder] = max(last_written[folder], info.mtime_ns / 1e9)
        now = last_written.pop(own, 0)  # our own folder is new, and so tells the time by the store's clock
        for folder, seconds in last_written.items():
            if now - seconds >= GRACE.total_seconds():
                self._delete_folder(folder)

    def _delete_folder(self, path: str) -> None:
        with suppress(OSError):
            filesystem, key = locate(path)
            filesystem.delete_dir(key)

    def move_in(self, staging: str, moves: Collection[Move]) -> None:
        """Copies the staged objects, so that they are still there for the next attempt."""

        def copy(move: Move) -> None:
            filesystem, staged = locate(staged_path(staging, move.token))
            filesystem.copy_file(staged, locate(self.part_path(move.table, move.name))[1])

        list(self.each(copy, moves))

    def publish_manifest(self, number: int, content: bytes, staging: str) -> bool:
        path = self.manifest_path(number)
        # When the reply to a write is lost, the client sends it again, and is refused because of its own object.
        return self._conditional.put_if_absent(path, content) or self.read(path) == content

    def replace_file(self, path: str, content: bytes, staging: str) -> None:
        upload(path, content)

    def delete(self, path: str) -> None:
        delete_object(path)

    @cached_property
    def _conditional(self) -> ConditionalWriter:
        return ConditionalWriter(self.path)
