"""Small traces of compiled programs, written out so that a test can show its input."""

import warnings
from base64 import b64encode
from itertools import count

import tfarrow
from support.making import message, pick
from support.tracing import event, line, plane, trace

PROGRAM = {"hlo_module": "jit_f", "program_id": 1}
ELEMENTS = 16  # of every instruction's result, which is a square of f32

A100 = {"device_vendor": "Nvidia", "compute_cap_major": 8, "compute_cap_minor": 0, "core_count": 108}
A100 |= {"clock_rate": 1_410_000, "memory_bandwidth": 1_555_000_000_000}


def instruction(name, opcode, op_name="", operands=(), body=(), at=None, **fields):
    """`body` has the instructions of the computation that it calls, and `at` is its file and line."""
    metadata = {"op_name": op_name} | ({"source_file": at[0], "source_line": at[1]} if at else {})
    return {"name": name, "opcode": opcode, "metadata": metadata, "operands": operands, "body": body, **fields}


def dot(name, op_name="", **fields):
    """It does 128 flops."""
    numbers = {"lhs_contracting_dimensions": [1]}
    return instruction(name, "dot", op_name, dot_dimension_numbers=numbers, **fields)


def gemm(name, op_name=""):
    """A call of cuBLAS that does 128 flops."""
    config = b'{"gemm_backend_config":{"dot_dimension_numbers":{"lhs_contracting_dimensions":["1"]}}}'
    return instruction(
        name, "custom-call", op_name, custom_call_target="__cublas$gemm", backend_config=b64encode(config)
    )


def program(*instructions, name="jit_f", program_id=1, stat="Hlo Proto"):
    """The plane that holds a program. An instruction that names no operands takes its computation's parameter twice."""
    ids, computations = count(1), []
    shape = {"element_type": "F32", "dimensions": [4, 4]}

    def add_computation(given):
        parameter = next(ids)
        listed, id_of = [{"name": f"p.{parameter}", "opcode": "parameter", "id": parameter, "shape": shape}], {}
        for one in given:
            fields = {key: value for key, value in one.items() if key not in ("operands", "body")}
            fields["operand_ids"] = [id_of[operand] for operand in one["operands"]] or [parameter] * 2
            fields["called_computation_ids"] = [add_computation(one["body"])] if one["body"] else []
            id_of[one["name"]] = next(ids)
            listed.append({"id": id_of[one["name"]], "shape": shape, **fields})
        computations.append(
            {"name": f"c.{parameter}", "id": parameter, "instructions": listed, "root_id": listed[-1]["id"]}
        )
        return parameter

    entry = add_computation(instructions)
    module = {"name": name, "computations": computations, "entry_computation_id": entry}
    return holding({program_id: message("HloProto", package="xla", hlo_module=module)}, stat)


def holding(protos, stat="Hlo Proto"):
    """The plane that holds these programs, which are given by their ids."""
    events = (
        event(f"{one.hlo_module.name}({id_})", shared={stat: one.SerializeToString(deterministic=True)})
        for id_, one in protos.items()
    )
    held = plane("/host:metadata", line("", *events))
    del held.lines[:]
    return held


def ran(hlo_op, start=0, ns=1, **stats):
    """An instruction's event on the CPU."""
    return event(hlo_op, start, ns, **{"hlo_op": hlo_op, **PROGRAM, **stats})


def kernel(name, hlo_op, start=0, ns=1, **stats):
    """Kernels are launched in the order of their starts."""
    return event(
        name, start, ns, **{"kernel_details": "regs:8", "hlo_op": hlo_op, "correlation_id": start, **PROGRAM, **stats}
    )


def gpu(*events, **own_stats):
    return plane("/device:GPU:0", line("Stream #1", *events), **own_stats)


def tpu_op(name, category, start=0, ns=1, **shared):
    stats = {"hlo_category": category, "program_id": 1, "symbol_id": 1, **shared}
    return event(name, start, ns, shared=stats, device_offset_ps=start * 1000, device_duration_ps=ns * 1000)


def tpu(*events, **own_stats):
    return plane("/device:TPU:0", line("XLA Ops", *events), **own_stats)


def ops_of(planes, *columns):
    """Columns of `trace_events`, for the events that are ops."""
    with warnings.catch_warnings(action="ignore", category=tfarrow.TfarrowWarning):
        events = tfarrow.read(trace(*planes))["trace_events"]
    return pick(events.filter(events["kind"].is_valid()), *columns)
