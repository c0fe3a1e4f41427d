"""The calls of compiled functions: JAX's jit and pmap, `tf.function`, and `Session.run`."""

from __future__ import annotations

import re
from dataclasses import dataclass

import numpy as np

from tfarrow.columns import strings
from tfarrow.columns.arrays import Indices, Mask
from tfarrow.readers.xspace.planes import Piece
from tfarrow.readers.xspace.steps.spans import NamedSpanCollector, SpanCollector, Spans

# A function that was compiled ahead of time is called as `jit(f)`.
_JAX_CALL = r"^(?:Pjit|Pmap|JaxCompiled)Function\((?:jit\()?(?P<v>.*?)\)+$"
_SESSION_CALL = "SessionRun"
KERAS_BATCH_LOOP = "multi_step_on_iterator"  # the `tf.function` for `steps_per_execution`
TF_CALL_STAT = "tf_function_call"  # its value says whether the call traced the function, and whether that uses XLA

# A call with none of these inside it only traced its function, and launched nothing. TensorFlow's names the program.
_EXECUTION = r"^(?P<v>Eager(?:Local)?Execute: __inference_.*|.*Executable(?:::|_)Execute)"
_TF_EXECUTION = re.compile("Eager")


@dataclass(frozen=True)
class Calls:
    """A function's name is the label of its calls."""

    spans: Spans  # by start. JAX records each call twice, one inside the other, and both are here
    launches: Mask  # whether each is the innermost around an execution
    outermost: Indices  # for each, the place of the outermost call around it, or else its own
    tf_programs: Spans  # the executions of TensorFlow's concrete functions

    @property
    def is_outermost(self) -> Mask:
        is_outermost: Mask = self.outermost == np.arange(len(self.outermost))
        return is_outermost

    @property
    def has_launch_inside(self) -> Mask:
        """Only an outermost call counts as having one."""
        return np.bincount(self.outermost[self.launches], minlength=len(self.outermost)) > 0


class CallClues:
    """A trace's calls, gathered a piece at a time."""

    def __init__(self) -> None:
        self._calls, self._executions = SpanCollector(), NamedSpanCollector(_EXECUTION)

    def add(self, piece: Piece) -> None:
        if not piece.plane.is_host:
            return
        self._executions.add_matching(piece)
        jax_functions = strings.extract(piece.names, _JAX_CALL)
        self._calls.add(piece, strings.codes(jax_functions) >= 0, jax_functions)
        is_tf_call = piece.stats.having(TF_CALL_STAT) | strings.is_in(piece.names, [_SESSION_CALL])
        self._calls.add(piece, is_tf_call, piece.names)

    def find(self, parent: Indices) -> Calls:
        spans, executions = self._calls.spans().by_start(), self._executions.spans()
        caller = spans.around(executions.event, parent)
        is_tf_label = np.array([bool(label and _TF_EXECUTION.match(label)) for label in executions.labels])
        return Calls(
            spans=spans,
            launches=np.bincount(caller[caller >= 0], minlength=len(spans)) > 0,
            outermost=_outermost(spans, parent),
            tf_programs=executions.select(is_tf_label[executions.label]),
        )


def _outermost(calls: Spans, parent: Indices) -> Indices:
    outer = calls.around(calls.event, parent)
    outermost: Indices = np.where(outer >= 0, outer, np.arange(len(calls)))
    while not np.array_equal(further := outermost[outermost], outermost):
        outermost = further
    return outermost
