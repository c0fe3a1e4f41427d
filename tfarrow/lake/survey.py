"""Compares the files in a lake's table folders with its manifests."""

from __future__ import annotations

from typing import NamedTuple

from tfarrow.errors import LakeError
from tfarrow.lake import history
from tfarrow.lake.folder import PART_NAME, Folder, commit_of
from tfarrow.lake.manifest import State
from tfarrow.tables import TABLES


class Stray(NamedTuple):
    """A file that is named as a part, and is none of the lake's now."""

    table: str
    name: str
    commit: int
    is_ours: bool  # this lake wrote it


class Survey:
    """A listing is no single moment, so it is judged by a state from before it and by one from after it.

    A part's name holds the number of the one commit that can add it. Once that number is taken, a part
    that the lake does not name is dead for certain, however slow its writer.
    """

    def __init__(self, folder: Folder, before: State) -> None:
        # Any other folder is the user's own, even if it holds copies of parts.
        files = set(folder.table_files({*TABLES, *(part.table for part in before.parts.values())}))
        self.folder = folder
        self.state = state = history.load(folder, before)
        self.missing = [
            part for part in state.parts.values() if (part.table, part.name) not in files and part.name in before.parts
        ]
        unnamed = sorted(files - {(part.table, part.name) for part in state.parts.values()})
        self.other_files = [(table, name) for table, name in unnamed if commit_of(name) is None]
        commits = {name: commit for _, name in unnamed if (commit := commit_of(name)) is not None}
        ours = self._written_here(commits)
        strays = [Stray(table, name, commits[name], name in ours) for table, name in unnamed if name in commits]
        self.undecided = [stray for stray in strays if stray.commit == state.commits]
        self.dead = [stray for stray in strays if stray.commit != state.commits]
        # A lake that has lost its last manifests seems to have lost the parts that those replaced.
        may_lack_manifests = bool(self.missing) or not state.parts
        latest = max((stray.commit for stray in strays if stray.is_ours or may_lack_manifests), default=0)
        if latest > state.commits:
            raise LakeError(
                f"{folder} has parts of commit {latest} but no manifests from number {state.commits} on. "
                "Restore them from a copy."
            )

    def _written_here(self, commits: dict[str, int]) -> set[str]:
        """A part of an earlier release, or from before the lake was moved, has no signature, but is in a manifest."""
        unknown = {name for name in commits if not self.folder.has_signed(name, self.state.first_digest)}
        number = self.state.commits - 1
        while unknown and number >= min(commits[name] for name in unknown):
            manifest = self.folder.read(self.folder.manifest_path(number)) or b""
            unknown -= {match[0] for match in PART_NAME.finditer(manifest.decode())}
            number -= 1
        return commits.keys() - unknown
