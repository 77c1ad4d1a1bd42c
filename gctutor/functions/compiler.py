"""Compiles a short tape with LLVM, written out step by step over vectors of lanes."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from llvmlite import ir

from gctutor.functions.elementary import DOUBLE, INLINE, LIBRARY, WORD, Arithmetic
from gctutor.functions.tape import Step

WIDTH = 8  # numbers in a vector; LLVM splits it to fit the processor
NUMBERS = DOUBLE.as_pointer()
COMPILING = threading.RLock()  # held around every cache of machine code, so that nothing is built twice
_LIGHT = 150  # instructions, below which a few lanes are quicker one by one: the kernel has only just stored them
_engines: list[Any] = []  # never freed: a running kernel may hold an address


def new_function(*kinds: Any) -> tuple[Any, Sequence[Any]]:
    """A builder inside a new module's one function, and that function's arguments."""
    function = ir.Function(ir.Module(), ir.FunctionType(ir.VoidType(), kinds), "program")
    return ir.IRBuilder(function.append_basic_block()), function.args


def finish(builder: Any) -> int:
    """Compile the function, and return its address. No optimiser runs, so every operation stays as written."""
    from llvmlite import binding  # slow to load

    builder.ret_void()
    with COMPILING:
        binding.initialize_native_target()
        binding.initialize_native_asmprinter()
        machine = binding.Target.from_triple(binding.get_process_triple()).create_target_machine(
            binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten(), opt=2, jit=True
        )
        builder.module.triple = binding.get_process_triple()
        module = binding.parse_assembly(str(builder.module), binding.create_context())
        _engines.append(binding.create_mcjit_compiler(module, machine))
        _engines[-1].finalize_object()
        return int(_engines[-1].get_function_address("program"))


@contextmanager
def loop(builder: Any, start: Any, stop: Any, step: int) -> Iterator[Any]:
    """`for index in range(start, stop, step)`."""
    before, body, after = builder.block, builder.append_basic_block(), builder.append_basic_block()
    builder.cbranch(builder.icmp_signed("<", start, stop), body, after)
    builder.position_at_end(body)
    index = builder.phi(WORD)
    index.add_incoming(start, before)
    yield index
    following = builder.add(index, WORD(step))
    index.add_incoming(following, builder.block)
    builder.cbranch(builder.icmp_signed("<", following, stop), body, after)
    builder.position_at_end(after)


def instruction_count(steps: Sequence[Step]) -> int:
    return sum(INLINE[op][1] if op in INLINE else 3 * WIDTH if op in LIBRARY else 0 for op, _, _ in steps)


def schedule(
    steps: Sequence[Step], results: Sequence[int], reads: Sequence[int], writes: Sequence[int]
) -> Iterator[tuple[int, int | None]]:
    """Pairs (step, None) to work a step out, and (step, row) to write it.

    Values are read late and written early, so that few are held at once, but a row is read before it is overwritten.
    """
    readers: dict[int, list[int]] = {}
    rows: dict[int, list[int]] = {}
    for node, step in enumerate(steps):
        if step.op == "input":
            readers.setdefault(reads[step.value], []).append(node)
    for node, row in zip(results, writes, strict=True):
        rows.setdefault(node, []).append(row)
    unread = {node for node, step in enumerate(steps) if not step.args}

    def read(nodes: Sequence[int]) -> Iterator[tuple[int, None]]:
        for node in nodes:
            if node in unread:
                unread.remove(node)
                yield node, None

    for node, step in enumerate(steps):
        if step.args:
            yield from read(step.args)
            yield node, None
        for row in rows.get(node, ()):
            yield from read([node, *readers.get(row, ())])
            yield node, row


def written_out(
    steps: Sequence[Step], results: Sequence[int], reads: Sequence[int], writes: Sequence[int], stride: int
) -> int:
    """The address of `(block, constants, lanes)`, as `Program.compile` describes it."""
    builder, (block, constants, lanes) = new_function(NUMBERS, NUMBERS, WORD)
    order = list(schedule(steps, results, reads, writes))
    invariants = _invariants(builder, steps, constants)

    def body(width: int, lane: Any) -> None:
        arithmetic = Arithmetic(builder, width)
        base = builder.gep(block, [lane])
        values: dict[int, Any] = {}
        for node, row in order:
            op, args, value = steps[node]
            if row is not None:
                arithmetic.store(values[node], base, WORD(row * stride))
            elif op == "number":
                values[node] = value
            elif op == "input":
                values[node] = arithmetic.load(base, WORD(reads[value] * stride))
            elif op == "parameter":
                values[node] = arithmetic.spread(builder.load(builder.gep(constants, [WORD(value)])))
            elif node in invariants:
                values[node] = arithmetic.spread(invariants[node])
            else:
                values[node] = arithmetic(op, *(values[arg] for arg in args))

    vectors_end = builder.and_(builder.add(lanes, WORD(WIDTH - 1 - _single_lanes(steps))), WORD(-WIDTH))
    with loop(builder, WORD(0), vectors_end, WIDTH) as lane:
        body(WIDTH, lane)
    with loop(builder, vectors_end, lanes, 1) as lane:
        body(1, lane)
    return finish(builder)


def _invariants(builder: Any, steps: Sequence[Step], constants: Any) -> dict[int, Any]:
    """Work out once, before the loops, the steps that are the same in every lane."""
    arithmetic = Arithmetic(builder, 1)
    values: dict[int, Any] = {}
    for node, (op, args, value) in enumerate(steps):
        if op == "number":
            values[node] = value
        elif op == "parameter":
            values[node] = arithmetic.load(constants, WORD(value))
        elif args and all(arg in values for arg in args):
            values[node] = arithmetic(op, *(values[arg] for arg in args))
    return values


def _single_lanes(steps: Sequence[Step]) -> int:
    """How many lanes at the end are taken one by one. More than that fill up a vector with lanes not in use."""
    if any(step.op in LIBRARY for step in steps):  # an idle lane would cost a call
        return WIDTH - 1
    return 3 if instruction_count(steps) < _LIGHT else 1
