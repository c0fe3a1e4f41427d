"""Infers steps from the runs of XLA's programs alone, for a trace that does not show the calls that led to them."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

import numpy as np

from tfarrow.columns import arrays, hashing, strings
from tfarrow.columns.arrays import Indices, Mask, Numbers
from tfarrow.readers.xspace.planes import Plane
from tfarrow.readers.xspace.steps.iterations import Inferred, find_iterations, step_of_each_run, steps_of
from tfarrow.readers.xspace.steps.purposes import Runs, WorkClues
from tfarrow.readers.xspace.steps.spans import SpanCollector, Spans
from tfarrow.readers.xspace.steps.step import inherit, unseen
from tfarrow.readers.xspace.trace import Trace
from tfarrow.tables import tpus

_MODULE_NAME = r"^(?P<v>[^(]+)"  # of a TPU's event `jit_f(7)`
_MIN_RUNS = 2  # with no call to place it, a lone run may be only a part of one, unless a TPU recorded it


@dataclass(frozen=True)
class _Device:
    runs: Spans
    work_ps: Numbers  # for each run
    events: Indices  # those that the runs are made of
    run_of_event: Indices  # for each of those, its run or -1


def infer_from_runs(trace: Trace, clues: WorkClues, parent: Indices, link: Indices) -> Inferred | None:
    """The busiest device gives the steps, and the other devices' runs are matched with its runs."""
    devices = [device for plane in trace.planes if (device := _device(trace, plane))]
    if not devices:
        return None
    leader = max(devices, key=lambda device: device.work_ps.sum())
    run = unseen(len(parent))
    for device in devices:
        run[device.events] = np.append(_counterparts(device.runs, leader.runs), [-1])[device.run_of_event]
    spans = replace(leader.runs, line=np.zeros_like(leader.runs.line))  # a device runs its programs in turn
    runs = Runs(spans, leader.work_ps, spans.end_ps, inherit(run, link, parent), program=np.zeros_like(spans.label))
    iterations = find_iterations(runs, clues)
    if sum(iteration.is_main_program for iteration in iterations) < (1 if trace.platform == "tpu" else _MIN_RUNS):
        return None
    steps = steps_of(iterations, runs, clues.capture_start_ps)
    return Inferred(steps, step_of_each_run(iterations, len(spans))[runs.run_of_event], lacking_runs=[])


def _device(trace: Trace, plane: Plane) -> _Device | None:
    """A TPU records each run. On a CPU the ops of a run share an id, and on a GPU they only come round again."""
    if not (plane.is_tpu or "hlo_module" in plane.stat_names):
        return None
    collector, keys = SpanCollector(), [np.empty(0, np.uint64)]
    for piece in trace.pieces_of(plane):
        if plane.is_tpu:
            is_module = piece.of_line(plane.lines_named(*tpus.MODULE_LINES))
            collector.add(piece, is_module, strings.extract(piece.names, _MODULE_NAME))
            continue
        modules, run_ids, instructions = piece.texts("hlo_module"), piece.integers("run_id"), piece.texts("hlo_op")
        is_op = arrays.is_valid(modules) & piece.is_timed & ~piece.is_derived
        if plane.is_host:
            is_op &= arrays.is_valid(run_ids)
        collector.add(piece, is_op, modules)
        key = hashing.combine(modules, run_ids) if plane.is_host else hashing.combine(instructions, piece.names)
        keys.append(key[is_op])
    spans = collector.spans()
    if not len(spans):
        return None
    order = np.argsort(spans.start_ps, kind="stable")
    spans = spans.select(order)
    if plane.is_tpu:
        return _with_runs(spans, np.arange(len(spans)))
    key = np.concatenate(keys)[order]
    if plane.is_host:
        _, first_ops, run = np.unique(key, return_index=True, return_inverse=True)
        return _with_runs(spans, first_ops[run])
    return _with_runs(spans, _first_kernels(spans, key))


def _with_runs(parts: Spans, first_part: Indices) -> _Device:
    """`first_part` has, for each part, the place of its run's first part, or -1."""
    is_in_run = first_part >= 0
    firsts, run = np.unique(first_part[is_in_run], return_inverse=True)
    end_ps = parts.end_ps[firsts]
    np.maximum.at(end_ps, run, parts.end_ps[is_in_run])
    work_ps = np.bincount(run, (parts.end_ps - parts.start_ps)[is_in_run], len(firsts))
    functions = [label and re.sub("^p?jit_", "", label) for label in parts.labels]
    run_of_part = np.full(len(parts), -1)
    run_of_part[is_in_run] = run
    return _Device(replace(parts.select(firsts), end_ps=end_ps, labels=functions), work_ps, parts.event, run_of_part)


def _first_kernels(kernels: Spans, identity: Numbers) -> Indices:
    """For each kernel, the first of its run. Those of a run that began before the capture have -1."""
    first = np.full(len(kernels), -1)
    for module in np.unique(kernels.label).tolist():
        places = np.flatnonzero(kernels.label == module)
        opens_run = _opens_run(kernels.select(places), identity[places])
        first[places] = np.maximum.accumulate(np.where(opens_run, places, -1))
    return first


def _opens_run(kernels: Spans, identity: Numbers) -> Mask:
    """Which kernels of one program begin a run. Those outside its loops run once in each, and so the least often."""
    _, kind, counts = np.unique(identity, return_inverse=True, return_counts=True)
    if counts.min() < _MIN_RUNS:
        return np.append(True, np.zeros(len(kind) - 1, np.bool_))
    is_once_a_run = counts <= counts.min() + 1
    opener = kind[0]
    is_cut = counts[is_once_a_run].max() > counts.min() or not is_once_a_run[opener]
    if is_cut:  # the capture began or ended in a run, and the longest pause is taken to lie between runs
        pause_ps = np.bincount(kind[1:], kernels.start_ps[1:] - kernels.end_ps[:-1], len(counts)) / counts
        opener = np.where(is_once_a_run, pause_ps, -np.inf).argmax()
    opens_run: Mask = kind == opener
    return opens_run


def _counterparts(runs: Spans, leading: Spans) -> Indices:
    """For each run, the leading device's run of that function: in turn if both have as many, and else the nearest."""
    counterpart = np.full(len(runs), -1)
    for label, function in enumerate(runs.labels):
        own = np.flatnonzero(runs.label == label)
        is_same_function = np.array([name == function for name in leading.labels])[leading.label]
        theirs = np.flatnonzero(is_same_function) if is_same_function.any() else np.arange(len(leading))
        if len(own) == len(theirs):
            counterpart[own] = theirs
        else:
            halfway_ps = leading.start_ps[theirs[:-1]] + np.diff(leading.start_ps[theirs]) // 2
            counterpart[own] = theirs[np.searchsorted(halfway_ps, runs.start_ps[own])]
    return counterpart
