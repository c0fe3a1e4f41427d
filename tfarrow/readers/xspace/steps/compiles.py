"""The times that the host traced a function, compiled it, or both. A trace has few, so each is looked at in Python."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tfarrow.columns import arrays, strings
from tfarrow.columns.arrays import Indices
from tfarrow.readers.xspace.planes import Piece
from tfarrow.readers.xspace.steps.calls import TF_CALL_STAT, Calls
from tfarrow.readers.xspace.steps.spans import NamedSpanCollector, SpanCollector, Spans
from tfarrow.readers.xspace.steps.step import Step

_JAX_COMPILE = "backend_compile(?:_and_load)?"
# The last event of a compile, in each of XLA's runtimes and compilers.
_WHOLE_COMPILE = (
    rf"{_JAX_COMPILE}|PJRT_Client_Compile|\w+Client::Compile(?:AndLoad)?|\w*TpuCompiler::Compile"
    r"|\w+Compiler::RunBackend|CompileToBackendResult|XlaCompile"
)
# Under TensorFlow nothing encloses the passes that come before it.
_PASSES = r"\w+Compiler::RunHloPasses|HLO Transforms:.*|[\w -]+ \((?:a_inference_|cluster_)\S+\)"
_COMPILER = f"^(?P<v>{_WHOLE_COMPILE}|{_PASSES})$"
_MODULE_IN_NAME = r"^(?:HLO Transforms:|.* \()(?P<v>[^)]+)"
_TF_TRACING = "tf.function-graph_building"
_TRACING = rf"^(?P<v>lower_(?:sharding_computation|parallel_callable)|{re.escape(_TF_TRACING)})$"
_NAMES_OF_LAMBDAS = ("<lambda>", "_lambda", "_lambda_")  # as a call, and as a program; all lambdas share them
_AROUND_FUNCTION_NAME = re.compile(r"^(p?jit_|pmap_|a_inference_)|(_\d+__.*|\.\d+)$")  # in the name of its module


@dataclass(frozen=True)
class Compile:
    function: str | None
    event: int  # the compiler's first event, or else the tracing's
    call: int  # its place among the calls, or -1
    line: int
    start_ps: int  # with the tracing
    backend_start_ps: int  # the same as `end_ps` if nothing was compiled
    end_ps: int
    on_epoch: bool
    caller: int = -1  # the event directly around `event`
    is_recompile: bool | None = None


class CompileClues:
    """Gathered a piece at a time."""

    def __init__(self) -> None:
        self._compiler, self._tracing = NamedSpanCollector(_COMPILER), NamedSpanCollector(_TRACING)
        self._modules = SpanCollector()  # those of the compiler's events that name the module
        self._tracing_counts: dict[int, int] = {}  # by the event of a `tf.function`'s call that traced it

    def add(self, piece: Piece) -> None:
        if not piece.plane.is_host:
            return
        self._tracing.add_matching(piece)
        if (is_compiler := self._compiler.add_matching(piece)) is not None:
            modules = strings.coalesce(piece.texts("name"), strings.extract(piece.names, _MODULE_IN_NAME))
            self._modules.add(piece, is_compiler & arrays.is_valid(modules), modules)
        if piece.stats.has_any(TF_CALL_STAT):
            rows = np.flatnonzero(strings.matches(piece.texts(TF_CALL_STAT), "^traced"))
            counts = arrays.to_numpy(piece.integers("tracing_count"))[rows]
            self._tracing_counts.update(zip((rows + piece.place.start).tolist(), counts.tolist(), strict=True))

    def find(self, calls: Calls, parent: Indices, steps: Sequence[Step], step_of_event: Indices) -> list[Compile]:
        """By start."""
        tracings = self._tracing.spans().outermost(parent).by_start()
        backends = _backend_compiles(self._compiler.spans().outermost(parent).by_start(), calls, parent)
        modules = self._modules.spans()
        compiles = [_named(one, calls, modules) for one in _with_tracing(backends, tracings, calls, parent)]
        compiles = [replace(one, caller=int(parent[one.event])) for one in compiles]

        # A `tf.function` counts how often it was traced. Its first call traces twice if it creates variables.
        traces_by_call = Counter(calls.spans.around(tracings.event, parent).tolist())
        was_traced_before = {
            call: self._tracing_counts[event] > traces
            for call, traces in traces_by_call.items()
            if call >= 0 and (event := int(calls.spans.event[call])) in self._tracing_counts
        }
        return [
            replace(one, is_recompile=None)
            if one.is_recompile and _may_be_another_lambda(one, calls, steps, step_of_event)
            else one
            for one in _with_recompiles_marked(compiles, calls, was_traced_before)
        ]


def _compile_of(spans: Spans, row: int, call: int) -> Compile:
    start_ps, end_ps = int(spans.start_ps[row]), int(spans.end_ps[row])
    return Compile(
        function=None,
        event=int(spans.event[row]),
        call=call,
        line=int(spans.line[row]),
        start_ps=start_ps,
        backend_start_ps=start_ps,
        end_ps=end_ps,
        on_epoch=bool(spans.on_epoch[row]),
    )


def _backend_compiles(events: Spans, calls: Calls, parent: Indices) -> list[Compile]:
    """Each compile once, though the framework, the runtime and the compiler all have events for it."""
    compiles: list[Compile] = []
    is_the_frameworks: list[bool] = []
    unfinished: dict[tuple[int, int], int] = {}  # the compile whose passes have run, by their line and parent
    for row, call in enumerate(calls.spans.around(events.event, parent).tolist()):
        name, where = events.label_of(row) or "", (int(events.line[row]), int(parent[events.event[row]]))
        place = unfinished.pop(where, len(compiles))
        if place == len(compiles):
            compiles.append(_compile_of(events, row, call))
            is_the_frameworks.append(call >= 0 or bool(re.fullmatch(_JAX_COMPILE, name)))
        compiles[place] = replace(compiles[place], end_ps=int(events.end_ps[row]))
        if not re.fullmatch(_WHOLE_COMPILE, name):
            unfinished[where] = place

    # The runtime compiles on threads of its own, and so does a GPU's autotuner.
    counted, busy_until_ps = [], None
    for one, stands_alone in zip(compiles, is_the_frameworks, strict=True):
        if stands_alone or busy_until_ps is None or one.end_ps > busy_until_ps:
            counted.append(one)
            busy_until_ps = one.end_ps if busy_until_ps is None else max(busy_until_ps, one.end_ps)
    return counted


def _with_tracing(backends: list[Compile], tracings: Spans, calls: Calls, parent: Indices) -> list[Compile]:
    """Join each tracing to the compile that follows it in its call. All of a call before its compile is tracing."""
    traced = [
        replace(_compile_of(tracings, row, call), backend_start_ps=int(tracings.end_ps[row]))
        for row, call in enumerate(calls.spans.around(tracings.event, parent).tolist())
    ]
    joined: list[Compile] = []
    latest_on_line: dict[int, int] = {}
    for one in sorted([*traced, *backends], key=lambda one: one.end_ps):
        place = latest_on_line.get(one.line)
        previous = None if place is None else joined[place]
        if place is not None and previous and _leads_to(previous, one):
            joined[place] = replace(one, start_ps=min(previous.start_ps, one.start_ps))
            continue
        start_ps = int(calls.spans.start_ps[one.call]) if one.call >= 0 else one.start_ps
        if previous:  # a compile during this one's tracing has a row of its own
            start_ps = max(start_ps, min(previous.end_ps, one.backend_start_ps))
        latest_on_line[one.line] = len(joined)
        joined.append(replace(one, start_ps=start_ps))
    return sorted(joined, key=lambda one: one.start_ps)


def _leads_to(earlier: Compile, later: Compile) -> bool:
    """Whether the earlier is a tracing that is part of the later. Outside a call, only a compile can follow one."""
    is_tracing = earlier.backend_start_ps == earlier.end_ps
    return is_tracing and earlier.call == later.call and (later.call >= 0 or later.backend_start_ps < later.end_ps)


def _named(one: Compile, calls: Calls, modules: Spans) -> Compile:
    """By its call, or else, as when it is compiled ahead of time, by its module."""
    if one.call >= 0:
        return replace(one, function=calls.spans.label_of(one.call))
    inside = np.flatnonzero((modules.start_ps >= one.backend_start_ps) & (modules.end_ps <= one.end_ps))
    module = modules.label_of(int(inside[modules.start_ps[inside].argmin()])) if len(inside) else None
    return replace(one, function=module and _AROUND_FUNCTION_NAME.sub("", module))


def _with_recompiles_marked(compiles: list[Compile], calls: Calls, was_traced_before: dict[int, bool]) -> list[Compile]:
    """Where TensorFlow does not say, a function is compiled again if it was compiled or run earlier in the trace."""
    has_run = calls.has_launch_inside if calls.launches.any() else calls.is_outermost
    runs = calls.spans.select(has_run)
    labels, firsts = np.unique(runs.label, return_index=True)
    known_since_ps = {runs.labels[label]: int(runs.end_ps[first]) for label, first in zip(labels, firsts, strict=True)}
    marked = []
    for one in compiles:
        since_ps = known_since_ps.get(one.function, one.end_ps + 1)
        is_recompile = was_traced_before.get(one.call, since_ps <= one.start_ps)
        marked.append(replace(one, is_recompile=is_recompile if one.function else None))
        known_since_ps[one.function] = min(since_ps, one.end_ps)
    return marked


def _may_be_another_lambda(one: Compile, calls: Calls, steps: Sequence[Step], step_of_event: Indices) -> bool:
    """A lambda is the one that ran before if its marked step calls as many lambdas as the last step of that kind."""
    if one.function not in _NAMES_OF_LAMBDAS:
        return False
    step = int(step_of_event[one.event]) if steps else -1
    if one.call < 0 or step < 0 or steps[step].marked_number is None:
        return True
    before = next((place for place in reversed(range(step)) if steps[place].kind == steps[step].kind), None)
    is_lambda = calls.is_outermost & (calls.spans.label == calls.spans.label[one.call])
    lambdas_by_step = Counter(step_of_event[calls.spans.event[is_lambda]].tolist())
    return before is None or lambdas_by_step[before] != lambdas_by_step[step]
