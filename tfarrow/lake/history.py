"""Loads a lake's state by replaying its manifests.

A snapshot of an earlier state saves reading them all, and nothing is lost without it.
"""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec
from xxhash import xxh3_64_hexdigest

from tfarrow.errors import LakeError, cause_of
from tfarrow.lake.folder import Folder
from tfarrow.lake.manifest import ERASE, FORMAT_VERSION, KEYS, REMOVE, Change, State

SNAPSHOT_EVERY = 64  # commits, in a small lake
_SOURCES_WRITTEN_A_COMMIT = 128  # in snapshots, on average, however large the lake
_MOST_COMMITS_TO_INDEX = 16  # past that, making a state's indexes again is faster than keeping them current
_SNAPSHOT_HEADER = ("commits", "last_digest", "first_digest", "is_erasure_due")
_MALFORMED = (ValueError, KeyError, TypeError, msgspec.ValidationError)


class NewerFormat(LakeError):
    """A later release wrote the lake. Nothing is wrong with it."""


@contextmanager
def reading(folder: Folder) -> Iterator[None]:
    """Turns the system's errors into one that names the lake."""
    try:
        yield
    except OSError as error:
        raise LakeError(f"Cannot read {folder}: {cause_of(error)}.") from error


def load(folder: Folder, earlier: State | None = None) -> State:
    """The lake as it is now. Given an earlier state, only the manifests since then are read."""
    if earlier is None or not _is_history_of(folder, earlier):
        return replay(folder, read_snapshot(folder) or State(), folder.count_manifests())
    if folder.read(folder.manifest_path(earlier.commits)) is None:  # which spares listing them all
        return earlier
    return replay(folder, earlier.copy(), folder.count_manifests())


def replay(folder: Folder, state: State, count: int) -> State:
    """Brings `state` up to so many commits."""
    paths = [folder.manifest_path(number) for number in range(state.commits, count)]
    if len(paths) > _MOST_COMMITS_TO_INDEX:
        state.forget_indexes()
    for path, content in zip(paths, folder.each(folder.read, paths), strict=True):
        if content is None:
            raise LakeError(f"{path} is missing. Restore it from a copy.")
        try:
            saved = json.loads(content)
            if saved["format_version"] > FORMAT_VERSION:
                raise NewerFormat(
                    f"{folder} has format version {saved['format_version']}, and this tfarrow reads up to version "
                    f"{FORMAT_VERSION}. Upgrade tfarrow."
                )
            advance(state, Change.from_json(saved), saved["action"], content)
        except _MALFORMED as error:
            raise LakeError(f"{path} is damaged ({error!r}). Restore it from a copy.") from None
    return state


def advance(state: State, change: Change, action: str, manifest: bytes) -> None:
    state.apply(change)
    state.commits += 1
    state.last_digest = xxh3_64_hexdigest(manifest)
    state.first_digest = state.first_digest or state.last_digest
    state.is_erasure_due = action == REMOVE or (state.is_erasure_due and action != ERASE)


def _is_history_of(folder: Folder, state: State) -> bool:
    """Whether the folder's manifests lead to `state`. It may hold another lake by now."""
    last = folder.read(folder.manifest_path(state.commits - 1)) if state.commits else None
    return last is not None and xxh3_64_hexdigest(last) == state.last_digest


def is_snapshot_due(state: State) -> bool:
    """A snapshot's cost grows with the lake, so the time between two does too."""
    interval = SNAPSHOT_EVERY
    while interval * _SOURCES_WRITTEN_A_COMMIT < len(state.sources):
        interval *= 2
    return state.commits % interval == 0


def snapshot_of(state: State) -> bytes:
    return state.as_change().to_json(**{key: getattr(state, key) for key in _SNAPSHOT_HEADER}, keys=KEYS)


def read_snapshot(folder: Folder) -> State | None:
    """Returns None where there is no snapshot that this release can trust."""
    try:
        saved = json.loads(folder.read(folder.snapshot_path) or b"")
        # An older release leaves out the keys that it does not know.
        if saved["format_version"] != FORMAT_VERSION or not set(saved["keys"]).issuperset(KEYS):
            return None
        state = State(**{key: saved[key] for key in _SNAPSHOT_HEADER})
        state.apply(Change.from_json(saved))
    except _MALFORMED:
        return None
    if folder.count_manifests() < state.commits:
        raise LakeError(f"{folder.manifest_path(state.commits - 1)} is missing. Restore it from a copy.")
    return state if _is_history_of(folder, state) else None
