"""Why each GPU or TPU core was idle. `device_spans` has the causes that one device shows, and this adds the rest."""

from __future__ import annotations

from collections import Counter, defaultdict
from typing import Any

import numpy as np

from tfarrow.analyses.computed import Answer, computed_query
from tfarrow.analyses.devices.arrays import Arrays, fetch_by_key, union
from tfarrow.analyses.rows import Row, fetch, grouped
from tfarrow.columns.arrays import Numbers
from tfarrow.columns.intervals import Intervals
from tfarrow.render import advice
from tfarrow.sql.database import Database
from tfarrow.sql.measuring import CHOSEN
from tfarrow.sql.named_queries import STEP_PARAMETERS
from tfarrow.tables.declaration import DOUBLE, INT64, RUN, TEXT, Column

_CAUSES = ("input", "compile", "transfer", "host", "async_op", "queued", "idle")  # as in `device_spans`
_QUEUED, _UNEXPLAINED = _CAUSES.index("queued"), _CAUSES.index("idle")
_NEVER_NS = 2**62

_DEVICES = f"""
    SELECT run, host, device, profile_id, lane_id, steps, runs_the_model,
        shift_ns IS NULL AND (profile_id, device) IN (
            SELECT (profile_id, device) FROM device_queues WHERE is_launch_known
        ) AS shows_launches
    FROM device_lanes JOIN (
        SELECT profile_id, if(bool_or(is_whole_capture), NULL, count(*)) AS steps
        FROM measured_steps({CHOSEN}) GROUP BY profile_id
    ) USING (profile_id)
    WHERE is_accelerator
    ORDER BY run, host, device"""

_SPANS = f"""
    SELECT lane_id AS key, d.start_ns, d.end_ns, is_busy, needs_a_peer, coalesce(s.end_ns, 0) AS slice_end_ns,
        coalesce(list_position({list(_CAUSES)}, spent_on) - 1, -1)::TINYINT AS cause, s.end_ns IS NOT NULL AS counts
    FROM device_spans d SEMI JOIN (FROM device_lanes WHERE is_accelerator) USING (lane_id)
    LEFT JOIN (FROM measured_slices({CHOSEN}) WHERE NOT is_between_steps) s USING (profile_id, slice)
    WHERE is_busy OR (counts AND spent_on <> 'lost')"""

_UNKNOWN_LAUNCHES = """
    SELECT lane_id AS key, start_ns FROM device_queues JOIN device_lanes USING (profile_id, device)
    WHERE is_accelerator AND NOT is_launch_known"""

_UNKNOWN = "Idle time is `unknown` where the profile does not show when the host launched the op that came next."


def idle_time(database: Database, **steps: Any) -> Answer:
    if not (devices := fetch(database, _DEVICES, **steps)):
        return Answer()
    spans, unknown_launches = fetch_by_key(database, _SPANS, **steps), fetch_by_key(database, _UNKNOWN_LAUNCHES)
    by_device = defaultdict(list)
    for peers in grouped(devices, "profile_id").values():
        of_peers = [spans[row["lane_id"]] for row in peers]
        working = Intervals.merged([union(one, one["is_busy"] & ~one["needs_a_peer"]) for one in of_peers])
        for row, own in zip(peers, of_peers, strict=True):
            unknown_ns = np.sort(unknown_launches[row["lane_id"]]["start_ns"]) if row["shows_launches"] else None
            row["causes"], row["wall_ns"] = _idle_by_cause(own, working, unknown_ns), union(own, own["counts"]).length
            by_device[row["run"], row["host"], row["device"]].append(row)
    rows = [row for captures in by_device.values() for row in _rows(captures)]
    if not rows:
        return Answer(notes=["No GPU or TPU was idle."])
    lacks_launches = any(row["cause"] == "unknown" and row["runs_the_model"] for row in rows)
    return Answer(rows, [_UNKNOWN] if lacks_launches else [])


def _idle_by_cause(spans: Arrays, working: Intervals, unknown_launches_ns: Numbers | None) -> Counter[str]:
    """`working` is when any device of the profile did work of its own. With None, no launch is known."""
    busy = np.flatnonzero(spans["is_busy"])
    busy = busy[np.argsort(spans["start_ns"][busy])]
    start_ns, end_ns, slice_end_ns, cause = (
        spans[name][~spans["is_busy"]] for name in ("start_ns", "end_ns", "slice_end_ns", "cause")
    )
    following = np.searchsorted(spans["start_ns"][busy], end_ns)
    next_start_ns = np.append(spans["start_ns"][busy], [_NEVER_NS])[following]
    precedes_peer_op = np.append(spans["needs_a_peer"][busy], False)[following]

    ns, is_unexplained = end_ns - start_ns, cause == _UNEXPLAINED
    may_await_peer = is_unexplained & (precedes_peer_op | (next_start_ns >= slice_end_ns))
    peer_ns = np.where(may_await_peer, working.length_within(start_ns, end_ns), 0)
    peer_ns = np.where((cause == _QUEUED) & precedes_peer_op, ns, peer_ns)
    is_unknown = is_unexplained
    if unknown_launches_ns is not None:
        next_unknown_ns = np.append(unknown_launches_ns, [_NEVER_NS + 1])[np.searchsorted(unknown_launches_ns, end_ns)]
        is_unknown = is_unexplained & (next_unknown_ns <= next_start_ns)

    ns -= peer_ns
    idle_ns = Counter({name: int(ns[(cause == place) & ~is_unknown].sum()) for place, name in enumerate(_CAUSES)})
    idle_ns["host"] += idle_ns.pop("idle")
    return idle_ns + Counter(peer=int(peer_ns.sum()), unknown=int(ns[is_unknown].sum()))


def _rows(captures: list[Row]) -> list[Row]:
    """Those of one device, with the costliest cause first."""
    idle_ns: Counter[str] = sum((capture["causes"] for capture in captures), Counter())
    wall_ns, step_counts = sum(one["wall_ns"] for one in captures), [one["steps"] for one in captures]
    return [
        captures[0]
        | {
            "cause": cause,
            "idle_ns": ns,
            "share": ns / idle_ns.total(),
            "wall_share": ns / wall_ns,
            "per_step_ns": ns / sum(step_counts) if all(step_counts) else None,
        }
        for cause, ns in sorted(idle_ns.items(), key=lambda item: (-item[1], item[0]))
    ]


QUERY = computed_query(
    idle_time,
    "Why each GPU or TPU core was idle within the measured steps.",
    "Each idle moment has one cause, so a device's rows add up to the time in which `device_steps` has it "
    "neither busy nor lost.",
    parameters=STEP_PARAMETERS["measured"],
    columns=[
        RUN,
        Column("host", TEXT, "The process or machine."),
        Column("device", TEXT, "The device."),
        Column(
            "cause",
            TEXT,
            "`input`, `compile` or `transfer`: the host was waiting for input, tracing or compiling, or moving "
            "arrays. `host`: it did anything else, and had not launched the next op. `queued`: that op was "
            "launched and had not begun. `peer`: another device was still at work. `async_op`: a TPU waited for "
            "its own background work. `unknown`: the profile lacks the launch.",
        ),
        Column("idle_ns", INT64, "Idle time with this cause."),
        Column("share", DOUBLE, "That as a part of the device's idle time."),
        Column("wall_share", DOUBLE, "And as a part of the steps' time."),
        Column("per_step_ns", INT64, "And for each step. Null where there are no steps to go by."),
    ],
    when_empty=f"These runs have no GPU or TPU work. {advice.DEVICE_WORK}",
    reads=[_DEVICES, _SPANS, _UNKNOWN_LAUNCHES],
)
