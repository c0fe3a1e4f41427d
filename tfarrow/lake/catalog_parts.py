"""Keeps the parts of `sources`, `labels` and `problems` current, for readers that see only Parquet.

In a large lake each of these tables is split into shards by a hash, with a part for each shard that has rows. A commit
writes only the shards that it changes, so its cost does not grow with the lake.
"""

from __future__ import annotations

from collections.abc import Set
from dataclasses import replace
from functools import cache

from tfarrow.columns import hashing
from tfarrow.lake import catalog, parts
from tfarrow.lake.labels import labels_of
from tfarrow.lake.manifest import Change, Part, Shard, State
from tfarrow.lake.missing_timings import event_files_beside, without_needless_notes
from tfarrow.tables import Table
from tfarrow.tables.catalog import LABELS, PROBLEMS, SOURCES

_FILES_A_SHARD = 1024  # sources and refused files, at most, on average


def restate(change: Change, before: State, staging: str) -> None:
    """Stages the shards that the change outdates, and adds them to it in place of their old parts."""
    after = before.after(change)
    count = _shard_count(after)
    for table, changed_keys in _changed_keys(change, before, after).items():
        old_parts = [part for part in after.parts_of(table.name) if part.rows]
        lost_a_part = any(before.parts[name].table == table.name for name in change.parts_removed)
        if lost_a_part or not all(_is_current(part, count) for part in old_parts):
            outdated, replaced = set(range(count)), old_parts
        else:
            # Where the table has no parts, an earlier release may have known fewer kinds of row.
            outdated = {key % count for key in changed_keys} if old_parts or _is_restated(before) else set(range(count))
            replaced = [part for part in old_parts if part.shard and part.shard.number in outdated]
        change.parts_removed += [part.name for part in replaced]
        for number, shard_state in _split(table, after, count, outdated).items():
            with parts.Parts(staging) as writers:
                if len(batch := catalog.batch(table, shard_state)):
                    writers.add(table, batch)
                change.parts_added += [replace(part, shard=Shard(number, count)) for part in writers.close()]


def is_due(state: State) -> bool:
    """Whether any commit would restate the catalog, because another release wrote it."""
    count = _shard_count(state)
    tables = (SOURCES, LABELS, PROBLEMS)
    return not all(_is_current(part, count) for table in tables for part in state.parts_of(table.name) if part.rows)


def _is_restated(state: State) -> bool:
    return all(part.shard for part in state.parts_of(SOURCES.name) if part.rows)


def _is_current(part: Part, count: int) -> bool:
    return part.shard is not None and part.shard.among == count and not parts.is_outdated(part)


def _shard_count(state: State) -> int:
    """A power of two, so that all shards are written again only each time that the lake doubles."""
    full_shards = (len(state.sources) + len(state.refusals)) // _FILES_A_SHARD
    return 1 << full_shards.bit_length()


def _changed_keys(change: Change, before: State, after: State) -> dict[Table, set[int]]:
    """For each table, the hashes of the rows that differ. A source's id is one already."""
    source_ids = {*change.sources_removed, *(entry.source_id for entry in change.sources)}
    entries = [*(before.sources[one] for one in source_ids if one in before.sources), *change.sources]
    runs = {*change.labels, *(entry.run for entry in entries)}
    relabelled = {run for (run, _), _ in labels_of(before, runs).items() ^ labels_of(after, runs).items()}
    noted = [*(entry for entry in entries if entry.notes), *event_files_beside(entries, after)]
    return {
        SOURCES: source_ids,
        LABELS: set(map(hashing.id_of, relabelled)),
        PROBLEMS: {*(entry.source_id for entry in noted), *map(hashing.id_of, change.refusals)},
    }


def _split(table: Table, state: State, count: int, wanted: Set[int]) -> dict[int, State]:
    """For each wanted shard, as much of the state as its rows come from."""
    shards = {number: State() for number in sorted(wanted)}
    if not shards:
        return shards
    shard_of = cache(lambda text: hashing.id_of(text) % count)
    for source_id, entry in state.sources.items():
        number = shard_of(entry.run) if table is LABELS else source_id % count
        if number in shards:
            shards[number].sources[source_id] = entry
    for shard in shards.values() if table is PROBLEMS else ():  # the file beside one can be in another shard
        shard.sources = {entry.source_id: entry for entry in without_needless_notes(shard.sources.values(), state)}
    for path, problem in state.refusals.items():
        if shard_of(path) in shards:
            shards[shard_of(path)].refusals[path] = problem
    for run, labels in state.labels.items() if table is LABELS else ():
        if shard_of(run) in shards:
            shards[shard_of(run)].labels[run] = labels
    return shards
