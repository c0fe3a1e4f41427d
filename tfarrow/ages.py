"""Ages as a user gives them, such as `30d`."""

from __future__ import annotations

import re
import time
from datetime import timedelta
from typing import TypeAlias

from tfarrow.errors import UsageError

Age: TypeAlias = str | timedelta

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_AGE = re.compile(rf"(\d+(?:\.\d+)?) ?([{''.join(_SECONDS)}])")


def time_ago(age: Age) -> float:
    """In seconds since the epoch."""
    if isinstance(age, timedelta) and age >= timedelta():
        return time.time() - age.total_seconds()
    if isinstance(age, str) and (match := _AGE.fullmatch(age)):
        return time.time() - float(match[1]) * _SECONDS[match[2]]
    raise UsageError(f"{age!r} is no age. Give a number and one of the units {', '.join(_SECONDS)}, as in 30d.")
