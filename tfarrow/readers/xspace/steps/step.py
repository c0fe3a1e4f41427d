"""One step of a trace, whether marked or inferred."""

from __future__ import annotations

import re
from dataclasses import dataclass

import numpy as np

from tfarrow.columns.arrays import Indices
from tfarrow.readers.xspace import sweep

NO_STEP, UNSEEN = -1, -2  # as in `sweep`, whose own constants cannot be imported once it is compiled


@dataclass(frozen=True)
class Step:
    number: int  # unique in the trace
    name: str
    event: int  # its marker, or the call or run that it was inferred from
    event_start_ps: int
    start_ps: int  # with `end_ps`, its span before the work that it handed off is added
    end_ps: int
    on_epoch: bool
    thread: int  # the line that marked it or made its calls
    marked_number: int | None = None  # None if it is inferred
    is_global: bool = False  # whether `number` is the training's own count of steps
    is_main_program: bool | None = None  # None if it is marked

    @property
    def kind(self) -> str:
        """A marker's name can hold its number, as in `train 7`."""
        return self.name if self.marked_number is None else re.sub("[0-9]+", "", self.name)


def unseen(event_count: int) -> Indices:
    """A step for each event, with none found yet."""
    return np.full(event_count, UNSEEN, np.int32)


def inherit(step: Indices, link: Indices, parent: Indices) -> Indices:
    """Fill in, in place, the step of each event that has none yet."""
    sweep.inherit(step, link, parent, np.empty(len(step), np.int32))
    return step
