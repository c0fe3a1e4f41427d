"""A lake on a file system, where writers take turns under a lock.

On some shared file systems, such as NFS with `nolock` or gcsfuse, a lock holds only on the machine that took it. So
nothing that is stored depends on the lock: a manifest is linked into place, which fails if its number is taken, and
what another machine's writer may still need is not deleted.
"""

from __future__ import annotations

import errno
import fcntl
import os
import shutil
import socket
import time
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from enum import Enum, auto
from functools import cached_property
from pathlib import Path

from xxhash import xxh3_64_hexdigest

from tfarrow.errors import LakeError
from tfarrow.lake.folder import GRACE, MANIFESTS, STAGING, Folder, Move, new_token, staged_path

_CREATE = os.O_WRONLY | os.O_CREAT
_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")
_HAS_NO_HARD_LINKS = (errno.EPERM, errno.ENOSYS, errno.EOPNOTSUPP, errno.ENOTSUP)
_SECOND_NAMES, _SECOND_SUFFIX = "_views", ".kept"
# A replaced part stays for the sessions that read an earlier views.sql, within both of these bounds.
_RETIRED_SECONDS, _MOST_RETIRED_PARTS = 3600, 1000


class _OtherWriter(Enum):
    ALIVE = auto()  # we see its lock, and so it sees ours
    DEAD = auto()
    UNKNOWN = auto()  # it is dead, or its lock does not reach us


class DiskFolder(Folder):
    keeps_open_files = True

    def __init__(self, given: str) -> None:
        super().__init__(given, os.path.realpath(os.path.expanduser(given)))

    def _names_in(self, path: str) -> list[str]:
        return os.listdir(path)

    def _move(self, path: str, to: str) -> None:
        os.makedirs(os.path.dirname(to), exist_ok=True)
        os.rename(path, to)

    def give_second_names(self, parts: Collection[tuple[str, str]], staging: str) -> dict[str, str]:
        folder = f"{self.path}/{_SECOND_NAMES}"
        os.makedirs(folder, exist_ok=True)
        there = set(os.listdir(folder))
        for table, name in (part for part in parts if _second_name(part[1]) not in there):
            with suppress(FileExistsError):
                self._link_or_copy(self.part_path(table, name), f"{folder}/{_second_name(name)}", staging)
        return {name: f"{_SECOND_NAMES}/{_second_name(name)}" for _, name in parts}

    def _link_or_copy(self, path: str, to: str, staging: str) -> None:
        try:
            os.link(path, to)
        except OSError as error:
            if error.errno not in _HAS_NO_HARD_LINKS:
                raise
            self.replace_file(to, Path(path).read_bytes(), staging)

    def expire_second_names(self, in_use: Collection[str], at_once: bool = False) -> None:
        """A file's change time says when it lost its first name."""
        kept = set(map(_second_name, in_use))
        with suppress(FileNotFoundError):  # there are none, or another writer is at it too
            entries = [one for one in os.scandir(f"{self.path}/{_SECOND_NAMES}") if one.name not in kept]
            retired = sorted(
                ((one.stat().st_ctime, one.path) for one in entries if one.name.endswith(_SECOND_SUFFIX)), reverse=True
            )
            for place, (since, path) in enumerate(retired):
                if at_once or place >= _MOST_RETIRED_PARTS or time.time() - since >= _RETIRED_SECONDS:
                    self.delete(path)

    def is_lake(self) -> bool:
        return os.path.isdir(f"{self.path}/{MANIFESTS}")

    def create(self) -> None:
        if os.path.isfile(self.path):
            raise LakeError(f"{self} is a file. A lake is a directory: name a new one.")
        os.makedirs(self.path, exist_ok=True)
        self._refuse_if_in_use()
        for name in (MANIFESTS, STAGING):
            os.makedirs(f"{self.path}/{name}", exist_ok=True)

    def table_files(self, tables: Collection[str]) -> list[tuple[str, str]]:
        folders = [entry for entry in os.scandir(self.path) if entry.name in tables and entry.is_dir()]
        return [(folder.name, name) for folder in folders for name in os.listdir(folder.path)]

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Blocks until no other writer is committing. The system releases it if its holder dies."""
        with _locked(f"{self.path}/_lock", _CREATE, fcntl.LOCK_EX):
            yield

    def excludes_other_writers(self, staging: str) -> bool:
        return _OtherWriter.UNKNOWN not in self._other_writers(staging).values()

    @contextmanager
    def staging(self) -> Iterator[str]:
        """Makes a folder in which the writer holds a lock for as long as it lives, to tell it from a dead one."""
        path = f"{self.path}/{STAGING}/{new_token()}-{self._machine}"
        with ExitStack() as cleanup:
            with self.lock():
                os.mkdir(path)
                cleanup.enter_context(_locked(f"{path}/alive", _CREATE, fcntl.LOCK_EX))
                cleanup.callback(shutil.rmtree, path, ignore_errors=True)
                for other, writer in self._other_writers(path).items():
                    if writer is _OtherWriter.DEAD:
                        shutil.rmtree(other, ignore_errors=True)
            yield path

    @cached_property
    def _machine(self) -> str:
        """Names the kernel and the mount, within which a lock is sure to be seen."""
        kernel = _BOOT_ID.read_text() if _BOOT_ID.exists() else socket.gethostname()
        return xxh3_64_hexdigest(f"{kernel} {os.stat(self.path).st_dev}".encode())

    def _other_writers(self, staging: str) -> dict[str, _OtherWriter]:
        """Judges each staging folder but our own."""
        others = [entry.path for entry in os.scandir(f"{self.path}/{STAGING}") if entry.path != staging]
        locks_work = not others or _is_locked(f"{staging}/alive")  # some file systems grant every one
        return {path: self._judge(path, locks_work) for path in others}

    def _judge(self, path: str, locks_work: bool) -> _OtherWriter:
        try:
            if _is_locked(f"{path}/alive"):
                return _OtherWriter.ALIVE
            machine = os.path.basename(path).partition("-")[2] or self._machine  # the first release named none
            is_long_idle = time.time() - os.stat(path).st_mtime >= GRACE.total_seconds()
        except OSError:  # it has just gone, or is another user's
            return _OtherWriter.UNKNOWN
        return _OtherWriter.DEAD if is_long_idle or (locks_work and machine == self._machine) else _OtherWriter.UNKNOWN

    def move_in(self, staging: str, moves: Collection[Move]) -> None:
        """Links the staged files, so that they are still there for the next attempt."""
        # The slow step comes first, so that plain readers see a commit half done for as short a time as can be.
        for move in moves:
            os.makedirs(f"{self.path}/{move.table}", exist_ok=True)
            _sync(staged_path(staging, move.token))
        for table, token, name in moves:
            self._place(staged_path(staging, token), self.part_path(table, name), staging)
        for folder in {f"{self.path}/{move.table}" for move in moves} | {self.path}:
            _sync(folder)

    def publish_manifest(self, number: int, content: bytes, staging: str) -> bool:
        path = self.manifest_path(number)
        try:
            self._place(_draft(content, staging), path, staging)
        except FileExistsError:
            return self.read(path) == content  # NFS sends a request again when its reply is lost
        _sync(os.path.dirname(path))
        return True

    def _place(self, staged: str, path: str, staging: str) -> None:
        """Gives a staged file a name that must be free. Without hard links, only the lock makes that safe."""
        try:
            os.link(staged, path)
            return
        except OSError as error:
            if error.errno not in _HAS_NO_HARD_LINKS:
                raise
        doubtful = [one for one, writer in self._other_writers(staging).items() if writer is _OtherWriter.UNKNOWN]
        if doubtful or os.path.exists(path):
            advice = f" If no other writer is running, delete {doubtful[0]}." if doubtful else ""
            raise LakeError(
                f"Another machine may be writing to {self}, whose file system has neither shared locks nor hard links. "
                f"Write from one machine at a time, or use an s3:// or gs:// URI.{advice}"
            )
        os.rename(staged, path)

    def replace_file(self, path: str, content: bytes, staging: str) -> None:
        os.rename(_draft(content, staging), path)
        _sync(os.path.dirname(path))

    def delete(self, path: str) -> None:
        with suppress(FileNotFoundError):
            os.remove(path)

    @contextmanager
    def lease(self) -> Iterator[None]:
        """Shares a lock on the folder of manifests, which a reader can take without the right to write."""
        with ExitStack() as held:
            with suppress(OSError):
                held.enter_context(_locked(f"{self.path}/{MANIFESTS}", os.O_RDONLY, fcntl.LOCK_SH))
            yield

    @contextmanager
    def unless_leased(self) -> Iterator[bool]:
        with ExitStack() as held:
            is_free = True
            try:
                held.enter_context(_locked(f"{self.path}/{MANIFESTS}", os.O_RDONLY, fcntl.LOCK_EX | fcntl.LOCK_NB))
            except OSError as error:  # any other means that this file system cannot lock a folder, for readers either
                is_free = not isinstance(error, BlockingIOError)
            yield is_free


def _second_name(name: str) -> str:
    """No glob for Parquet files finds it."""
    return name.removesuffix(".parquet") + _SECOND_SUFFIX


@contextmanager
def _locked(path: str, flags: int, operation: int) -> Iterator[None]:
    descriptor = os.open(path, flags, 0o666)
    try:
        fcntl.flock(descriptor, operation)
        try:
            yield
        finally:
            fcntl.flock(descriptor, fcntl.LOCK_UN)  # closing is not enough once a worker was forked
    finally:
        os.close(descriptor)


def _is_locked(path: str) -> bool:
    try:
        with _locked(path, os.O_RDONLY, fcntl.LOCK_SH | fcntl.LOCK_NB):
            return False
    except FileNotFoundError:
        return False
    except BlockingIOError:
        return True


def _draft(content: bytes, staging: str) -> str:
    """Writes a staged file through to the disk, and returns its path."""
    path = staged_path(staging, new_token())
    with open(path, "wb") as file:
        file.write(content)
    _sync(path)
    return path


def _sync(path: str) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
