"""Picks runs by name, by glob or by conditions on labels."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable
from difflib import get_close_matches
from fnmatch import fnmatchcase
from typing import TypeAlias

from tfarrow.errors import QueryError
from tfarrow.lake.labels import labels_of
from tfarrow.lake.manifest import State
from tfarrow.sql.conditions import readings_of

Runs: TypeAlias = str | Iterable[str] | None  # one selector, several, or None for all runs

_SUGGESTIONS = 3
_LEAST_SIMILARITY = 0.5


def as_list(selectors: str | Iterable[str]) -> list[str]:
    return [selectors] if isinstance(selectors, str) else list(selectors)


def select_runs(state: State, selectors: str | Iterable[str], among: Iterable[str]) -> list[str]:
    """The runs of `among` that any selector picks, in order of name. Each selector must pick one."""
    runs = dict.fromkeys(sorted(among))
    return sorted({run for selector in as_list(selectors) for run in _picked_by(selector, state, runs)})


def _picked_by(selector: str, state: State, runs: Collection[str]) -> list[str]:
    if selector in runs:  # a name can hold any character, so it goes first
        return [selector]
    if found := _labelled(selector, state, runs) or [run for run in runs if fnmatchcase(run, selector)]:
        return found
    close = get_close_matches(selector, runs, _SUGGESTIONS, _LEAST_SIMILARITY)
    close = close or [run for run in runs if selector in run][:_SUGGESTIONS]
    advice = f"Did you mean {' or '.join(map(repr, close))}?" if close else "`tfarrow runs` lists them."
    raise QueryError(f"No run matches {selector!r}. {advice}")


def _labelled(selector: str, state: State, runs: Collection[str]) -> list[str]:
    if not (readings := readings_of(selector)):
        return []
    labels: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for (run, key), label in labels_of(state).items():
        labels[run][key] = label.value
    picks = ([run for run in runs if all(one.holds_for(labels[run]) for one in reading)] for reading in readings)
    return next(filter(None, picks), [])
