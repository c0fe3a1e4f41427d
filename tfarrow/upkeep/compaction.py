"""Merges small parts. The work is done outside the lock, and counts only if the parts are still there by then."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from tfarrow.lake import catalog, catalog_parts, parts, rewriting
from tfarrow.lake.manifest import Change, Part, State
from tfarrow.lake.writer import Writer
from tfarrow.tables import TABLES

_MERGED_BYTES = 2**27
_COMMIT_BYTES = 2**30  # the most extra space that compacting takes
_TIER_BITS = 3  # 8 parts of about one size make one of the next

Group = list[Part]


@dataclass(frozen=True)
class Compaction:
    """The result of `Lake.compact`."""

    parts_before: int
    parts_after: int
    parts_rewritten: int
    is_put_off: bool = False  # a connection to a lake in an object store is open, and reads those parts


def compact(writer: Writer) -> Compaction:
    before = len(writer.state.parts)
    is_put_off = False
    if not writer.folder.keeps_open_files and any(groups_to_merge(writer.state)):
        with writer.folder.unless_leased() as is_free:
            is_put_off = not is_free
    rewritten = 0 if is_put_off else _merge_all(writer, groups_to_merge)
    if catalog_parts.is_due(writer.state):
        writer.commit("compact", lambda _: Change(), even_if_empty=True)
    writer.clear_undecided()
    writer.save_snapshot()
    return Compaction(before, len(writer.state.parts), rewritten, is_put_off)


def compact_lightly(writer: Writer) -> None:
    """Merges only parts of like size, so that a writer of many small commits seldom rewrites a row."""
    if not any(_full_tiers(writer.state)):
        return
    with writer.folder.unless_leased() as is_free:
        has_merged = is_free
        while has_merged:  # a merged part can fill the next tier
            has_merged = _merge_all(writer, _full_tiers) > 0


def groups_to_merge(state: State) -> Iterator[Group]:
    by_table: dict[str, Group] = defaultdict(list)
    for part in _mergeable(state):
        if parts.is_outdated(part) or parts.is_small(part):
            by_table[part.table].append(part)
    for candidates in by_table.values():
        yield from (group for group in packed(candidates) if len(group) > 1 or parts.is_outdated(group[0]))


def _full_tiers(state: State) -> Iterator[Group]:
    tiers: dict[tuple[str, int], Group] = defaultdict(list)
    for part in _mergeable(state):
        if part.is_short_lived and parts.is_small(part):
            tiers[part.table, part.rows.bit_length() // _TIER_BITS].append(part)
    for tier in tiers.values():
        if len(tier) >= 2**_TIER_BITS:
            yield from (group for group in packed(tier) if len(group) > 1)


def _mergeable(state: State) -> Iterator[Part]:
    """Leaves out the catalog's parts, which every commit keeps in order."""
    return (part for part in state.parts.values() if part.table not in catalog.TABLE_NAMES)


def packed(candidates: Group) -> Iterator[Group]:
    """Splits them into groups of up to a merged part's size, in order, so that the rows of a run stay together."""
    group: Group = []
    size = 0
    for part in candidates:
        if group and size + part.size_bytes > _MERGED_BYTES:
            yield group
            group, size = [], 0
        group.append(part)
        size += part.size_bytes
    yield group


def _merge_all(writer: Writer, choose: Callable[[State], Iterator[Group]]) -> int:
    """Merges the chosen groups, and returns how many parts that replaced. Parts added meanwhile are left alone."""
    rewritten, remaining = 0, list(choose(writer.state))
    while remaining:
        merged: list[tuple[Group, Part]] = []
        while remaining and sum(part.size_bytes for _, part in merged) < _COMMIT_BYTES:
            group = remaining.pop(0)
            if part := _merge(writer, group):
                merged.append((group, part))
        rewritten += len(_commit(writer, merged).parts_removed)
    return rewritten


def _merge(writer: Writer, group: Group) -> Part | None:
    """Stages one part with the group's rows. Returns None if another writer has replaced one of the group."""
    merged = parts.PartWriter(TABLES[group[0].table], writer.staging)
    try:
        for part in group:
            for batch in rewriting.read_batches(part, writer.folder.part_path(part.table, part.name)):
                merged.add(batch)
        return merged.close()
    except FileNotFoundError:
        writer.reload()
        if all(part.name in writer.state.parts for part in group):
            raise
        return None
    finally:
        merged.abandon()


def _commit(writer: Writer, merged: list[tuple[Group, Part]]) -> Change:
    def build(state: State) -> Change:
        valid = [(group, new) for group, new in merged if all(part.name in state.parts for part in group)]
        return Change(
            parts_added=[new for _, new in valid], parts_removed=[part.name for group, _ in valid for part in group]
        )

    return writer.commit("compact", build)
