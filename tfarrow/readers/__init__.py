"""Readers turn messages into rows of declared tables. They never see a file or a lake.

`registry` says which reader takes which type. This module imports none of them, so a query can ask for the version.
"""

from collections.abc import Collection

# Raise this when a reader's rows change, so that `convert --refresh` reads old sources again. Until then, a test fails
# against row_digests.json.
VERSION = 7

# The tables whose rows each version changed. An answer that reads one of them says when its sources are older.
CHANGED_TABLES: dict[int, set[str]] = {
    2: {"allocator_peaks", "node_outputs"},  # not every source of version 1 has peaks and the sizes of outputs
    3: {"trace_events", "trace_stats", "trace_lines", "trace_metadata", "trace_steps", "busy_times", "profiles"},
    4: {
        *("trace_events", "trace_steps", "trace_compiles", "busy_times", "device_activities", "profiles", "problems"),
        *("hlo_modules", "hlo_instructions", "hlo_memory", "hlo_peak_buffers", "node_stats", "model_nodes"),
    },
    5: {"trace_steps", "profiles", "trace_events", "trace_stats", "trace_compiles", "busy_times", "device_activities"},
    6: {"node_stats"},
    7: {
        *("trace_events", "trace_metadata_stats", "trace_steps", "trace_program_runs", "profiles", "hlo_modules"),
        *("hlo_instructions", "hlo_memory", "hlo_peak_buffers", "program_instructions", "program_peak_buffers"),
        *("program_work", "program_protos", "trace_losses", "trace_compiles", "busy_times", "device_activities"),
    },
}
# Where a version changed the rows of only some types of source, those types.
CHANGED_TYPES: dict[int, set[str]] = {
    3: {"XSpace", "TraceJson"},
    6: {"ProfileProto"},
    7: {"XSpace", "TraceJson", "HloProto", "HloModuleProto"},
}


def last_change_of(tables: Collection[str]) -> int:
    return max(version for version, changed in CHANGED_TABLES.items() if not changed.isdisjoint(tables))


def has_changed_since(version: int, table: str, message_type: str) -> bool:
    """Whether today's readers may give this table other rows for such a source than those of `version` did."""
    return bool(changes_since(version, table, message_type))


def changes_since(version: int, table: str, message_type: str) -> set[int]:
    """The later versions that did."""
    return {
        later
        for later in range(version + 1, VERSION + 1)
        if table in CHANGED_TABLES.get(later, [table]) and message_type in CHANGED_TYPES.get(later, [message_type])
    }
