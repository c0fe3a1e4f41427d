"""A run's labels, which come from its path, from its hyperparameters and from the user. The later of these wins."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

from tfarrow.errors import UsageError
from tfarrow.filesystems import path_as_text
from tfarrow.lake.manifest import State

LABEL_CONFLICT = "label_conflict"  # the code of a problem that the lake does not store
MERGED_PREFIX = "merged:"  # of the directory of a source from another lake, which is none of this machine's
MEMORY_PREFIX = "memory:"  # of the directory of a message that was added from memory

# As a program prints a number. `007` and `12e4567` are likelier a name and a commit.
_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d+)?(e[-+]\d{1,2})?")
_VERSION = re.compile(r".*\.\d+0")  # 2.10, which comes after 2.9 and is not 2.1
_PAIR = re.compile(r"(?P<key>[^\W\d][\w.-]*)=(?P<value>[^=]+)")


class Label(NamedTuple):
    value: str
    origin: str  # `path`, `hparams` or `user`


def as_labels(given: Mapping[str, Any] | None) -> dict[str, str]:
    """Turns keys and values into text. A boolean is spelled as in SQL."""
    given = given or {}
    if "" in given:
        raise UsageError("A label needs a name.")
    return {str(key): str(value).lower() if isinstance(value, bool) else str(value) for key, value in given.items()}


def label_number(value: str) -> float | None:
    return float(value) if _NUMBER.fullmatch(value) else None


def are_numbers(values: Iterable[str]) -> bool:
    """Whether a label with these values sorts and compares as a number."""
    return all(_NUMBER.fullmatch(value) and not _VERSION.fullmatch(value) for value in values)


def labels_of(state: State, runs: Collection[str] | None = None) -> dict[tuple[str, str], Label]:
    """The labels of some runs or of all, by run and key."""
    directories: dict[str, set[str]] = defaultdict(set)
    hyperparameters: dict[tuple[str, str], Label] = {}
    for entry in state.sources.values() if runs is None else state.sources_of(runs):
        directories[entry.run].add(entry.directory)
        if entry.labels:
            hyperparameters |= {(entry.run, key): Label(value, "hparams") for key, value in entry.labels.items()}
    from_paths = {
        (run, key): Label(value, "path")
        for run, of_run in directories.items()
        for key, value in _path_labels(run, of_run).items()
    }
    from_the_user = {
        (run, key): Label(value, "user")
        for run in (state.labels if runs is None else runs)
        for key, value in state.labels.get(run, {}).items()
    }
    return from_paths | hyperparameters | from_the_user


def _path_labels(run: str, directories: Collection[str]) -> dict[str, str]:
    """The pairs in the run's name, and those on which all of its directories agree."""
    first, *others = (pairs_in_path(directory.removeprefix(MEMORY_PREFIX)) for directory in directories)
    agreed = {key: value for key, value in first.items() if all(other.get(key) == value for other in others)}
    return agreed | pairs_in_path(run)


def pairs_in_path(path: str) -> dict[str, str]:
    """Reads folders named as `bs=16`, or as `lr=0.1,bs=16`. Of two with one key, the inner one counts."""
    pairs: dict[str, str] = {}
    if "=" not in path:
        return pairs
    for folder in path_as_text(path).split("/"):
        # A comma begins another pair only before a key, so that `layers=64,32` is one.
        matches = [_PAIR.fullmatch(piece) for piece in re.split(r", ?(?=[^,=]+=)", folder)]
        if all(matches):
            pairs |= {match["key"]: match["value"] for match in matches if match}
    return pairs
