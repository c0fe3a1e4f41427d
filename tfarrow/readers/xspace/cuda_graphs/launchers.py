"""What each instruction of a program launches on a GPU, and what each kernel is by its name.

A cost is the number of unusual things that must have happened, such as a call that launched no kernel.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from tfarrow.readers.hlo import opcodes
from tfarrow.readers.hlo.programs import Programs
from tfarrow.readers.ops import categories

USUAL, UNUSUAL = 0, 1

_AMD_SUFFIX = ".kd"
_FURTHER_KERNEL = re.compile(r"__\d+$")  # of an instruction for which XLA generated several
_FINISHES_A_PRODUCT = re.compile(r"(?i)splitk_?reduce|PostGSU|cublasLt::epilogue")
_HELPS_CUDNN = re.compile(r"(?i)nchwToNhwc|nhwcToNchw|cudnn::")
_NO_KERNEL_TARGET = re.compile(r"AllocateBuffer|^__nop$|^annotate_")


class Sort(Enum):
    """Of a kernel."""

    GENERATED = auto()  # by XLA, which named it after an instruction
    MATMUL = auto()
    CONVOLUTION = auto()
    ATTENTION = auto()
    COLLECTIVE = auto()
    COPY = auto()
    MEMSET = auto()
    FINISH = auto()  # it adds up the parts of a product that a library split
    CUDNN_HELPER = auto()  # such as one that changes a layout
    OTHER = auto()


class Kernel(NamedTuple):
    sort: Sort
    rows: tuple[int, ...] = ()  # for a generated one, the instructions that it may serve; the first gave it its name
    is_further: bool = False
    collective: str | None = None  # the opcode, where its name tells that


class Costs(NamedTuple):
    """Of a kernel as an instruction's main one, and as one that comes before or after that. None is impossible."""

    before: int | None = None
    main: int | None = None
    after: int | None = None


class Launcher(NamedTuple):
    costs: Mapping[Sort, Costs]
    silence: int  # the cost of launching nothing

    @property
    def is_generated(self) -> bool:
        return Sort.GENERATED in self.costs


_ONE = Costs(main=USUAL, after=UNUSUAL)
_SEVERAL = Costs(main=USUAL, after=USUAL)
_AT_A_PINCH = Costs(UNUSUAL, UNUSUAL, UNUSUAL)
# A library clears its buffers first, and may run kernels of any name around the one that does the work.
_HELPERS = {
    Sort.MEMSET: Costs(before=USUAL, after=UNUSUAL),
    Sort.FINISH: Costs(after=USUAL),
    Sort.COPY: _AT_A_PINCH,
    Sort.OTHER: Costs(USUAL, UNUSUAL, USUAL),
}
_CUDNN_HELPERS = _HELPERS | {Sort.CUDNN_HELPER: _HELPERS[Sort.OTHER]}
_MATRIX_CALLS = {
    "matmul": Launcher(_HELPERS | {Sort.MATMUL: _ONE}, UNUSUAL),
    "convolution": Launcher(_CUDNN_HELPERS | {Sort.CONVOLUTION: _ONE, Sort.MATMUL: _ONE}, UNUSUAL),
    "attention": Launcher(_CUDNN_HELPERS | {Sort.ATTENTION: _ONE, Sort.MATMUL: _AT_A_PINCH}, UNUSUAL),
}
_OTHER_CALL = Launcher(
    _HELPERS
    | {Sort.OTHER: _SEVERAL}
    | dict.fromkeys((Sort.MATMUL, Sort.CONVOLUTION, Sort.ATTENTION, Sort.CUDNN_HELPER), _AT_A_PINCH),
    UNUSUAL,
)
_GENERATED = Launcher({Sort.GENERATED: _ONE, Sort.MEMSET: Costs(UNUSUAL), Sort.COPY: Costs(main=UNUSUAL)}, UNUSUAL)
_COPY = Launcher({Sort.COPY: _ONE}, USUAL)  # not every tracer records the copies of a graph
# Such as a fusion that has no kernel in the trace. XLA may have made it a copy or a memset.
_UNSEEN = Launcher({Sort.COPY: _ONE, Sort.MEMSET: _ONE, Sort.OTHER: _SEVERAL}, USUAL)
# Its own kernel is aligned apart from the others. Within one device, it is a copy.
_BESIDE_A_COLLECTIVE = Launcher({Sort.COPY: _AT_A_PINCH, Sort.OTHER: _SEVERAL}, USUAL)
_COLLECTIVE = Launcher({Sort.COLLECTIVE: _ONE}, UNUSUAL)
_SILENT = Launcher({}, USUAL)

_SORTS = {
    "copy": Sort.COPY,
    "memset": Sort.MEMSET,
    "attention": Sort.ATTENTION,
    "convolution": Sort.CONVOLUTION,
    "matmul": Sort.MATMUL,
}
# NCCL runs all others as sends and receives, and their kernel's name does not tell them apart.
_NAMED_BY_THEIR_KERNELS = ("all-reduce", "all-gather", "reduce-scatter")


def kernels_of(programs: Programs, program: int, names: Collection[str]) -> dict[str, Kernel]:
    """`names` are those of all the kernels that one GPU ran for the program."""
    schedule = programs.schedules[program]

    def named_after(name: str) -> list[int]:
        name = name.removesuffix(_AMD_SUFFIX)
        return schedule.rows_by_kernel.get(name) or schedule.rows_by_kernel.get(_FURTHER_KERNEL.sub("", name), [])

    with_own_kernel = {row for name in names for row in named_after(name)}
    kernels = {}
    for name in names:
        if rows := named_after(name):
            twins = [twin for row in rows for twin in schedule.alike.get(row, ()) if twin not in with_own_kernel]
            is_further = name.removesuffix(_AMD_SUFFIX) not in schedule.rows_by_kernel
            kernels[name] = Kernel(Sort.GENERATED, (*rows, *twins), is_further)
        elif _FINISHES_A_PRODUCT.search(name):
            kernels[name] = Kernel(Sort.FINISH)
        elif (category := categories.of_kernel(name)) == "collective":
            opcode = categories.collective_in(name)
            kernels[name] = Kernel(Sort.COLLECTIVE, collective=opcode if opcode in _NAMED_BY_THEIR_KERNELS else None)
        elif category in _SORTS:
            kernels[name] = Kernel(_SORTS[category])
        else:
            kernels[name] = Kernel(Sort.CUDNN_HELPER if _HELPS_CUDNN.search(name) else Sort.OTHER)
    return kernels


class Lanes(NamedTuple):
    """The kernels of one lane keep the schedule's order. Each lane has a launcher for each stop."""

    computing: list[Launcher]
    collectives: dict[str | None, list[Launcher]]  # by `Kernel.collective`


def lanes_of(programs: Programs, program: int, kernels: Collection[Kernel]) -> Lanes:
    stops, first_row = programs.schedules[program].stops, programs.first_rows[program]
    generated = {row for kernel in kernels for row in kernel.rows}
    rows = np.array([-1 if stop.row is None else first_row + stop.row for stop in stops], np.int64)
    heaviest = np.append(programs.heaviest_rows, [-1])[rows]
    own_opcodes, targets = (programs.texts(column, heaviest).to_pylist() for column in ("opcode", "custom_call_target"))
    computing = [
        _GENERATED if stop.row in generated else _launcher_of(opcode, target)
        for stop, opcode, target in zip(stops, own_opcodes, targets, strict=True)
    ]
    lanes = {kernel.collective: [_SILENT] * len(stops) for kernel in kernels if kernel.sort is Sort.COLLECTIVE}
    for stop, opcode in enumerate(own_opcodes):
        if computing[stop] is _BESIDE_A_COLLECTIVE and (
            lane := lanes.get(opcode.removesuffix("-start"), lanes.get(None))
        ):
            lane[stop] = _COLLECTIVE
    return Lanes(computing, lanes)


def _launcher_of(opcode: str | None, target: str | None) -> Launcher:
    if opcode is None or _NO_KERNEL_TARGET.search(target or ""):
        return _SILENT
    category = categories.of_operation(target or opcode)
    if opcode in opcodes.COLLECTIVE_STARTS or category == "collective":
        return _BESIDE_A_COLLECTIVE
    if category in _MATRIX_CALLS:
        return _MATRIX_CALLS[category]
    if opcode in opcodes.LIBRARY_CALLS:
        return _OTHER_CALL
    return _COPY if opcode in ("copy", "copy-start") else _UNSEEN


def costs_of(kernel: Kernel, launcher: Launcher, row: int | None) -> Costs:
    if kernel.sort is Sort.GENERATED and row not in kernel.rows:
        return Costs()
    return _SEVERAL if kernel.is_further else launcher.costs.get(kernel.sort, Costs())
