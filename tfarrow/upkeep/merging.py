"""Adds the runs of other lakes. Their rows are written anew, as today's release does, and enter in one commit."""

from __future__ import annotations

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence, Set
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfarrow.columns import arrays, hashing, strings
from tfarrow.errors import LakeError, QueryError, UsageError
from tfarrow.filesystems import path_as_text
from tfarrow.lake import catalog, history, parts, rewriting
from tfarrow.lake.folder import Folder
from tfarrow.lake.labels import LABEL_CONFLICT, MEMORY_PREFIX, MERGED_PREFIX
from tfarrow.lake.manifest import Change, Part, Problem, SourceEntry, State
from tfarrow.lake.writer import Writer
from tfarrow.render.words import some_named
from tfarrow.sql.selection import Runs, as_list, select_runs
from tfarrow.tables import TABLES
from tfarrow.upkeep.compaction import packed

_PLACEHOLDER = re.compile(r"\{(run|lake)\}")
_OWN_IDS = ("source_id", "profile_id")  # they are hashes of the run's name, among other things


@dataclass(frozen=True)
class Merge:
    """The result of `Lake.merge`. Runs are given by their names in this lake."""

    runs: list[str] = field(default_factory=list)  # that were added
    unchanged: list[str] = field(default_factory=list)  # that the lake had already
    rows: Counter[str] = field(default_factory=Counter)  # added, by table


@dataclass(frozen=True)
class _Run:
    """One of another lake, which is to have `name` here."""

    name: str
    old_name: str
    folder: Folder
    state: State

    @cached_property
    def sources(self) -> list[SourceEntry]:
        return self.state.sources_of([self.old_name])

    @property
    def labels(self) -> dict[str, str]:
        return self.state.labels.get(self.old_name, {})

    @cached_property
    def id_mask(self) -> int:
        """What turns its ids into those under its new name, by exclusive or. It is 0 if the name stays."""
        return hashing.id_of(self.old_name) ^ hashing.id_of(self.name)

    def entries(self) -> Iterator[SourceEntry]:
        """Their directories are marked, so that a like-named one on this machine does not join the run."""
        for entry in self.sources:
            prefix = "" if entry.directory.startswith((MEMORY_PREFIX, MERGED_PREFIX)) else MERGED_PREFIX
            source_id = entry.source_id ^ self.id_mask
            yield replace(entry, run=self.name, source_id=source_id, directory=prefix + entry.directory)

    def refusals(self) -> Iterator[tuple[str, Problem]]:
        for path, problem in self.state.refusals.items():
            if problem.run == self.old_name:
                source_id = None if problem.source_id is None else problem.source_id ^ self.id_mask
                yield path, replace(problem, run=self.name, source_id=source_id)


class _Overtaken(Exception):
    """Another writer has changed what the staged rows depend on."""


def check_request(others: Sequence[Folder], rename: str) -> None:
    if not others:
        raise UsageError("Name a lake to merge.")
    if not rename.strip() or re.search(r"\{\w*\}", _PLACEHOLDER.sub("", rename)):
        raise UsageError(f"A new name may hold {{run}} and {{lake}}, as in '{{lake}}/{{run}}', but not be {rename!r}.")
    for folder in others:
        with history.reading(folder):
            if not folder.is_lake():
                raise LakeError(f"There is no lake at {folder}. To add profiles, use `tfarrow convert`.")


def merge(writer: Writer, others: Sequence[Folder], selectors: Runs, rename: str) -> Merge:
    with ExitStack() as leases:
        for folder in others:
            leases.enter_context(folder.lease())
        while True:
            try:
                return _merge_once(writer, _offered(others, selectors, rename))
            except _Overtaken:
                writer.reload()


def _offered(others: Sequence[Folder], selectors: Runs, rename: str) -> list[_Run]:
    runs: list[_Run] = []
    for folder in others:
        with history.reading(folder):
            state = history.load(folder)
        runs += [_Run(_new_name(rename, run, folder), run, folder, state) for run in state.runs]
    return runs if selectors is None else _picked(runs, as_list(selectors))


def _new_name(template: str, run: str, folder: Folder) -> str:
    values = {"run": run, "lake": path_as_text(os.path.basename(folder.path))}
    return _PLACEHOLDER.sub(lambda match: values[match[1]], template)


def _picked(runs: list[_Run], selectors: list[str]) -> list[_Run]:
    """A selector must pick a run in one of the lakes."""
    picked = set()
    for selector in selectors:
        found, errors = set(), []
        for path, state in {run.folder.path: run.state for run in runs}.items():
            try:
                found |= {(path, name) for name in select_runs(state, selector, state.runs)}
            except QueryError as error:
                errors.append(error)
        if errors and not found:
            raise errors[0]
        picked |= found
    return [run for run in runs if (run.folder.path, run.old_name) in picked]


def _content_of(sources: Sequence[SourceEntry]) -> Counter[object]:
    return Counter((entry.extent, entry.given_step) for entry in sources)


def _new_among(offered: Sequence[_Run], state: State) -> list[_Run]:
    """Refuses runs whose names belong to other content."""
    new: dict[str, _Run] = {}
    clashes = []
    for run in offered:
        if first := new.get(run.name):
            sources = first.sources
        elif state.has_run(run.name):
            sources = state.sources_of([run.name])
        else:
            new[run.name] = run
            continue
        if _content_of(sources) != _content_of(run.sources):
            clashes.append(run)
    if clashes:
        raise LakeError(
            f"Nothing was merged: {some_named('run', [run.name for run in clashes])} of {clashes[0].folder} would "
            "share a name with other content. Give new names with --rename '{lake}/{run}', or choose runs with --run."
        )
    return list(new.values())


def _merge_once(writer: Writer, offered: Sequence[_Run]) -> Merge:
    new = _new_among(offered, writer.state)
    entries = [entry for run in new for entry in run.entries()]
    needed_graphs = {graph_id for entry in entries for graph_id in entry.graph_ids}
    copied_graphs: set[int] = set()
    staged: list[Part] = []
    for runs in _by_lake(new):
        graphs = {one for run in runs for entry in run.sources for one in entry.graph_ids}
        graphs -= writer.state.graph_ids() | copied_graphs
        staged += _copies(runs, graphs, writer.staging)
        copied_graphs |= graphs

    def build(state: State) -> Change:
        are_still_new = [run.name for run in _new_among(offered, state)] == [run.name for run in new]
        if not are_still_new or needed_graphs - state.graph_ids() != copied_graphs:
            raise _Overtaken
        return Change(
            parts_added=list(staged),
            sources=entries,
            refusals={path: one for run in new for path, one in run.refusals() if path not in state.refusals},
            labels={run.name: run.labels for run in new if run.labels != state.labels.get(run.name, {})},
        )

    writer.commit("merge", build)
    writer.warnings += _labels_left_behind(offered, writer.state)
    rows: Counter[str] = Counter()
    for part in staged:
        rows[part.table] += part.rows
    added = {run.name for run in new}
    return Merge(sorted(added), sorted({run.name for run in offered} - added), rows)


def _labels_left_behind(offered: Sequence[_Run], state: State) -> Iterator[Problem]:
    """A run that the lake had already keeps its own labels."""
    for run in offered:
        if pairs := sorted(run.labels.items() - state.labels.get(run.name, {}).items()):
            text = f"is in the lake already, and does not get {', '.join(map('='.join, pairs))} from {run.folder}."
            yield Problem(run.name, f"Run {run.name}", "warning", LABEL_CONFLICT, text)


def _by_lake(runs: Sequence[_Run]) -> list[list[_Run]]:
    by_path = defaultdict(list)
    for run in runs:
        by_path[run.folder.path].append(run)
    return list(by_path.values())


def _copies(runs: Sequence[_Run], graph_ids: Set[int], staging: str) -> Iterator[Part]:
    """Stages the rows of some runs of one lake, and those of these graphs."""
    folder, state = runs[0].folder, runs[0].state
    source_ids = {entry.source_id for run in runs for entry in run.sources}
    renamed = {run.old_name: run for run in runs if run.id_mask}
    by_table = defaultdict(list)
    for part in state.parts.values():
        if part.table not in catalog.TABLE_NAMES and rewriting.owners_among(part, source_ids, graph_ids):
            by_table[part.table].append(part)
    for group in (group for of_table in by_table.values() for group in packed(of_table)):
        with parts.Parts(staging) as copy:
            for part in group:
                unwanted = set(part.owners) - rewriting.owners_among(part, source_ids, graph_ids)
                for batch in _read(folder, part, unwanted):
                    copy.add(TABLES[part.table], _with_new_names(batch, renamed))
            yield from copy.close()


def _read(folder: Folder, part: Part, unwanted: Set[int]) -> Iterator[pa.RecordBatch]:
    path = folder.part_path(part.table, part.name)
    with history.reading(folder):
        try:
            yield from rewriting.batches_without(part, path, unwanted)
        except FileNotFoundError:
            if part.name in history.load(folder).parts:
                raise LakeError(f"{path} is missing from the lake. `tfarrow check` says how to repair it.") from None
            raise _Overtaken from None


def _with_new_names(batch: pa.RecordBatch, renamed: dict[str, _Run]) -> pa.RecordBatch:
    if not renamed or "run" not in batch.schema.names or not len(batch):
        return batch
    columns = dict(zip(batch.schema.names, batch.columns, strict=True))
    old_names, run_of_row = columns["run"].dictionary.to_pylist(), strings.codes(columns["run"])
    columns["run"] = strings.choose([renamed[old].name if old in renamed else old for old in old_names], run_of_row)
    masks = np.array([renamed[old].id_mask if old in renamed else 0 for old in old_names], np.int64)[run_of_row]
    for name in columns.keys() & set(_OWN_IDS):
        columns[name] = pc.bit_wise_xor(columns[name], arrays.from_numpy(masks))
    return pa.RecordBatch.from_arrays(list(columns.values()), schema=batch.schema)
