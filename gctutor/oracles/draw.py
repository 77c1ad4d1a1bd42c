"""Draws stochastic gradients for a block of lanes, in compiled code."""

from typing import Any

from llvmlite import ir
from numba import njit, types, uint64
from numba.extending import intrinsic

from gctutor._inputs import Array
from gctutor.landscapes.program import INPUT, STRIDE
from gctutor.oracles.streams import Words, normals

SCRATCH, ROWS = 32, 48  # the first row that programs leave alone, and the height of a block


@intrinsic
def _call(typing_context: Any, address: Any, block: Any, constants: Any, lanes: Any) -> Any:
    """Call a `Program` by its address. Taking it as a number lets one cached kernel serve every formula."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        pointers = [context.make_array(signature.args[i])(context, builder, values[i]).data for i in (1, 2)]
        kind = ir.FunctionType(ir.VoidType(), [pointers[0].type, pointers[1].type, values[3].type])
        builder.call(builder.inttoptr(values[0], kind.as_pointer()), [*pointers, values[3]])

    return types.void(types.int64, block, constants, types.int64), generate


@njit(inline="always")
def at(row: int, k: int) -> int:
    """The index of lane k in a row. Unsigned, which spares the test for a negative index and lets loops vectorise."""
    return uint64(row * STRIDE) + uint64(k)


@njit(inline="always")
def _add_bumps(block: Array, bumps: Array, dim: int, lanes: int) -> None:
    for b in range(len(bumps)):
        scale = 1 / bumps[b, 1] ** 2
        strength = -8 * bumps[b, 0] * scale
        for k in range(lanes):
            block[at(SCRATCH, k)] = 1.0
        for i in range(dim):
            center = bumps[b, 2 + i]
            for k in range(lanes):
                block[at(SCRATCH, k)] -= scale * (block[at(INPUT + i, k)] - center) ** 2
        for i in range(dim):
            center = bumps[b, 2 + i]
            for k in range(lanes):
                u = max(block[at(SCRATCH, k)], 0.0)
                block[at(i, k)] += strength * u * u * u * (block[at(INPUT + i, k)] - center)


@njit(inline="always")
def draw(recipe: tuple, block: Array, state: Words, dim: int, lanes: int) -> None:
    """Put G(x) in the block's first rows, for the points x in its input rows."""
    _kind, address, constants, bumps, _table, number = recipe
    _call(address, block, constants, lanes)
    _add_bumps(block, bumps, dim, lanes)
    for i in range(dim):
        normals(state, block, SCRATCH, lanes)
        for k in range(lanes):
            block[at(i, k)] += number * block[at(SCRATCH, k)]
