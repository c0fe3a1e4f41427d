"""Takes the names, paths and labels of removed runs out of the manifests.

An erased manifest leaves out what a later one undoes. So any mix of erased and earlier manifests sums to the same
lake, and neither a reader nor a kill can come between two of them.
"""

from __future__ import annotations

import json
from typing import Any

from tfarrow.columns import hashing
from tfarrow.errors import LakeError
from tfarrow.lake.folder import Folder
from tfarrow.lake.manifest import State


def erase(folder: Folder, state: State, staging: str) -> None:
    """Rewrites each manifest of `state` that names something which the lake no longer has."""
    runs = {*state.runs, *state.labels, *(problem.run for problem in state.refusals.values())}

    def erase_from(number: int) -> None:
        path = folder.manifest_path(number)
        if (content := folder.read(path)) is None:
            raise LakeError(f"{path} is missing. Restore it from a copy.")
        saved = json.loads(content)  # as plain JSON, so that the keys of a later release stay
        if (erased := _erased(saved, state, runs)) != saved:
            folder.replace_file(path, json.dumps(erased, separators=(",", ":")).encode(), staging)

    folder.delete(folder.snapshot_path)
    list(folder.each(erase_from, range(state.commits)))


def _erased(saved: dict[str, Any], state: State, runs: set[str]) -> dict[str, Any]:
    def stays(path: str, problem: dict[str, Any] | None) -> bool:
        return path in state.refusals and (problem is None or problem["run"] in runs)

    erased = saved | {
        "sources": [entry for entry in saved["sources"] if entry["source_id"] in state.sources],
        "labels": {run: labels for run, labels in saved["labels"].items() if run in runs},
        "refusals": {path: problem for path, problem in saved["refusals"].items() if stays(path, problem)},
    }
    # A reader that has seen these names must still learn that they are gone.
    for key in ("labels", "refusals"):
        if gone := [hashing.id_of(name) for name, value in saved[key].items() if not value and name not in erased[key]]:
            erased[f"erased_{key}"] = [*saved.get(f"erased_{key}", ()), *gone]
    return erased
