"""Traces of a JAX loop on a GPU, with its programs. Times are nanoseconds."""

from typing import NamedTuple

from support import hlo
from support.compiled import gpu, holding, kernel
from support.tracing import BASE_NS, event, host, line, trace

CALL_NS = 10
_CONTRACTING = {"lhs_contracting_dimensions": [1]}


class Function(NamedTuple):
    """Its program's work is done by the instruction `it`, which runs so many times for `ns` each."""

    proto: object
    ns: int
    executions: int = 1

    @property
    def name(self):
        return self.proto.hlo_module.name.removeprefix("jit_")


def matmul(name, op_name, batch=8, width=128):
    return hlo.op(f"{name} = f32[{batch},{width}] dot(x, w)", named=op_name, dot_dimension_numbers=_CONTRACTING)


def _of_a_batch(name, op_name, batch, width, result):
    inputs = f"x = f32[{batch},128] parameter()", f"w = f32[128,{width}] parameter()"
    it = matmul("it", f"jit({name})/{op_name}/dot_general", batch, width)
    return hlo.program(*inputs, it, f"out = {result} broadcast(it)", name=f"jit_{name}")


def gradient(name, ns=100, batch=8, width=128):
    """It does 256 flops for each of `batch` times `width`, in the layer `net`."""
    return Function(_of_a_batch(name, "transpose(jvp(net))", batch, width, f"f32[128,{width}]"), ns)


def forward(name, ns=100, batch=8, width=128):
    return Function(_of_a_batch(name, "net", batch, width, f"f32[{batch},{width}]"), ns)


def update(name, ns=20):
    inputs = (f"{operand} = f32[128,128] parameter()" for operand in "wg")
    return Function(hlo.program(*inputs, "it = f32[128,128] add(w, g)", name=f"jit_{name}"), ns)


def tiny(name, ns=2):
    return Function(hlo.program("n = f32[] parameter()", "it = f32[] add(n, n)", name=f"jit_{name}"), ns)


def scanned(body, named="jit(epoch)/while", trips=4):
    """A compiled loop whose state is weights and a sum."""
    state = "(f32[128,128], f32[128,128])"
    prelude = [
        f"s = {state} parameter()",
        hlo.op("w = f32[128,128] get-tuple-element(s)", tuple_index=0),
        hlo.op("sum = f32[128,128] get-tuple-element(s)", tuple_index=1),
        "x = f32[8,128] iota()",
        matmul("it", "jit(epoch)/while/body/jvp(net)/dot_general"),
        hlo.op("g = f32[128,128] broadcast(it)", named="jit(epoch)/while/body/transpose(jvp(net))/dot_general"),
    ]
    config = {"known_trip_count": {"n": str(trips)}}
    main = f"p = {state} parameter()", hlo.op(f"l = {state} while(p)", ("body", "more"), named, config)
    more = [f"t = {state} parameter()", "go = pred[] constant()"]
    body = [*prelude, *(one.replace("STATE", state) for one in body)]
    return Function(hlo.program(*main, name="jit_epoch", body=body, more=more), 100, trips)


UPDATES = ["new = f32[128,128] add(w, g)", "r = STATE tuple(new, sum)"]
ACCUMULATES = ["new = f32[128,128] add(sum, g)", "r = STATE tuple(w, new)"]


class Marked(NamedTuple):
    name: str
    number: int
    inside: list


class Named(NamedTuple):
    """An annotation or a frame on the loop's thread, around whatever `inside` has."""

    name: str
    inside: list


def loop(*items, at=0, **fields):
    """Each item is a function to call and wait for, a pause, or a `Marked` or `Named` around more items."""
    python, kernels, ids, now = [], [], {}, 0

    def run(item):
        nonlocal now
        start = now
        if isinstance(item, int):
            now += item
        elif isinstance(item, Function):
            program_id, _ = ids.setdefault(id(item.proto), (len(ids) + 1, item.proto))
            python.append(event(f"PjitFunction({item.name})", start, CALL_NS))
            python.append(event("PjRtLoadedExecutable::Execute", start + 1, CALL_NS - 2))
            python.append(event("cuLaunchKernel", start + CALL_NS - 3, 2, correlation_id=start + CALL_NS))
            program = {"hlo_module": f"jit_{item.name}", "program_id": program_id}
            now += CALL_NS
            for _ in range(item.executions if item.ns else 0):
                kernels.append(kernel("gemm", "it", now, item.ns, correlation_id=start + CALL_NS, **program))
                now += item.ns
        else:
            place = len(python)
            for inner in item.inside:
                run(inner)
            stats = {"step_num": item.number, "_r": 1} if isinstance(item, Marked) else {}
            python.insert(place, event(item.name, start, now - start, **stats))

    for item in items:
        run(item)
    return trace(host(line("python", *python)), gpu(*kernels), holding(dict(ids.values())), base=BASE_NS + at, **fields)


def marked(function, numbers, name="train"):
    """A step for each number. The first takes three times as long."""
    first = function._replace(ns=3 * function.ns)
    return [Marked(name, number, [function if place else first]) for place, number in enumerate(numbers)]
