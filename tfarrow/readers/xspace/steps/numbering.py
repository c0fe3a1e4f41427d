"""Makes steps of markers, and gives each a number that no other step of the trace has."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import NamedTuple

from tfarrow.readers.xspace.steps.markers import MarkedBy, Marker
from tfarrow.readers.xspace.steps.signs import is_named_as_training
from tfarrow.readers.xspace.steps.step import Step

_LARGEST_NUMBER = 2**63 - 1


class Marked(NamedTuple):
    steps: list[Step]
    step_of_event: dict[int, int]  # for the markers' own events
    step_of_group: dict[int, int]


def marked_steps(markers: list[Marker], marked_by: MarkedBy) -> Marked:
    """The markers are sorted by start. Those of several threads or devices can share a step, and each extends it."""
    steps: list[Step] = []
    step_of_event, step_of_group = {}, {}
    step_of_key: dict[Hashable, int] = {}
    keys = _keys_on_devices(markers) if marked_by is MarkedBy.DEVICES else _keys_on_host(markers)
    for marker, key in zip(markers, keys, strict=True):
        place = step_of_key.setdefault(key, len(steps))
        if place == len(steps):
            steps.append(_step_of(marker))
        else:
            step = steps[place]
            steps[place] = replace(step, end_ps=max(step.end_ps, marker.end_ps), thread=min(step.thread, marker.thread))
        step_of_event[marker.event] = place
        if marker.group_id is not None:
            step_of_group[marker.group_id] = place
    return Marked(_with_unique_numbers(steps), step_of_event, step_of_group)


def _step_of(marker: Marker) -> Step:
    return Step(
        number=marker.number,
        name=marker.name,
        event=marker.event,
        event_start_ps=marker.start_ps,
        start_ps=marker.start_ps,
        end_ps=marker.end_ps,
        on_epoch=marker.on_epoch,
        thread=marker.thread,
        marked_number=marker.number,
        is_global=marker.is_global,
    )


def _keys_on_host(markers: list[Marker]) -> Iterator[Hashable]:
    """Markers share a step if they have one number and overlap."""
    uses: Counter[int] = Counter()
    end_ps: dict[int, int] = {}
    for marker in markers:
        number = marker.number
        if number not in end_ps or marker.start_ps >= end_ps[number]:
            uses[number] += 1
        end_ps[number] = max(marker.end_ps, end_ps.get(number, marker.end_ps))
        yield number, uses[number]


def _keys_on_devices(markers: list[Marker]) -> Iterator[Hashable]:
    """Devices need not overlap, so a number's first use on each is one step, its second use the next, and so on."""
    uses: Counter[tuple[int, int]] = Counter()
    latest_number: dict[int, int] = {}
    for marker in markers:
        plane, number = marker.plane, marker.number
        if latest_number.get(plane) != number:
            uses[plane, number] += 1
        latest_number[plane] = number
        yield (number, uses[plane, number]) if marker.group_id is None else (number, "group", marker.group_id)


def _with_unique_numbers(steps: list[Step]) -> list[Step]:
    """Each kind of step keeps its numbers if it can. Training has the first claim to them."""
    numbers: dict[int, int] = {}  # by the step's place
    renumbered: set[int] = set()
    for places in _kinds_by_claim(steps):
        marked = [steps[place].number for place in places]
        own = marked if len(set(marked)) == len(marked) else _counted_on(marked)
        if not set(own).isdisjoint(numbers.values()):
            first_free = max(numbers.values()) + 1
            own = list(range(first_free, first_free + len(places)))
        numbers.update(zip(places, own, strict=True))
        if own != marked:
            renumbered.update(places)
    if max(numbers.values(), default=0) > _LARGEST_NUMBER:
        return [replace(step, number=place, is_global=False) for place, step in enumerate(steps)]
    return [
        replace(step, number=numbers[place], is_global=False) if place in renumbered else step
        for place, step in enumerate(steps)
    ]


def _kinds_by_claim(steps: list[Step]) -> list[list[int]]:
    """The places of the steps of each name, digits aside."""
    kinds = defaultdict(list)
    for place, step in enumerate(steps):
        kinds[step.kind].append(place)

    # Where the host runs ahead of the device, the markers of training can be the shorter ones. So its name goes first.
    def claim(name: str) -> tuple[bool, int]:
        return is_named_as_training(name), sum(steps[place].end_ps - steps[place].start_ps for place in kinds[name])

    return [kinds[name] for name in sorted(kinds, key=claim, reverse=True)]


def _counted_on(numbers: list[int]) -> list[int]:
    """Count on where the numbers start again: 2, 3, 0, 1 becomes 2, 3, 4, 5."""
    return list(accumulate((max(later - earlier, 1) for earlier, later in pairwise(numbers)), initial=numbers[0]))
