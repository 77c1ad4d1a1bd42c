"""Draws stochastic gradients for a block of lanes, in compiled code.

A function that Python calls here returns nothing: wrapping an array for Python would turn Ctrl-C into a SystemError.
"""

import math
from typing import NamedTuple

from gctutor.core.compiling import cached, inlined, inner
from gctutor.core.inputs import Array, Indices, Words
from gctutor.functions.program import LANES
from gctutor.oracles.lanes import (
    BUMP,
    DATA,
    DEVIATION,
    GRADIENT,
    GRADIENT_SUM,
    NORMAL,
    POINT,
    PROPOSAL,
    VALUE,
    VALUE_SUM,
    at,
    call,
)
from gctutor.oracles.streams import WORDS, normal, normals, shuffled_row, uniform

NOTHING, ISOTROPIC, CORRELATED, VARYING, TRUNCATED = range(5)  # what is added to the mean gradient


class Mean(NamedTuple):
    """A program that is averaged over rows of data, and the bumps that are then added to it."""

    address: int
    has_gradient: bool
    has_value: bool
    constants: Array
    data: Array  # one empty row if there is none
    bumps: Array  # rows of (height, radius, *center)
    terms: int  # how many rows of data are averaged
    is_drawn: bool  # whether those are chosen at random; if not, they are all the rows
    reshuffle: bool


class Recipe(NamedTuple):
    """A built-in noise, as numbers and addresses of always the same types."""

    mean: Mean
    added: int
    sigma: float  # if ISOTROPIC or TRUNCATED
    radius: float  # if TRUNCATED
    cholesky: Array  # of the covariance, if CORRELATED
    variance_address: int  # if VARYING


@inlined
def _drawn_row(state: Words, k: int, draws: int, rows: int, reshuffle: bool) -> int:
    """The row that lane k takes after so many draws. Reshuffling leaves the stream as it is, and uses it as a seed."""
    if reshuffle:
        return shuffled_row(state[at(0, k)], draws // rows, draws % rows, rows)
    return int(uniform(state, k) * rows)


@inner
def _add_bumps(block: Array, bumps: Array, dim: int, lanes: int) -> None:
    """Each adds height × u⁴ to f, with u = max(1 − ‖x − center‖²/radius², 0), and that term's gradient to ∇f."""
    for b in range(len(bumps)):
        height, scale = bumps[b, 0], 1 / bumps[b, 1] ** 2
        for k in range(lanes):
            block[at(BUMP, k)] = 1.0
        for i in range(dim):
            center = bumps[b, 2 + i]
            for k in range(lanes):
                offset = block[at(POINT + i, k)] - center
                block[at(BUMP, k)] -= scale * (offset * offset)
        for k in range(lanes):
            u = max(block[at(BUMP, k)], 0.0)
            block[at(VALUE, k)] += height * u * u * u * u
            block[at(BUMP, k)] = -8 * height * scale * u * u * u
        for i in range(dim):
            center = bumps[b, 2 + i]
            for k in range(lanes):
                block[at(GRADIENT + i, k)] += block[at(BUMP, k)] * (block[at(POINT + i, k)] - center)


@inner
def average(mean: Mean, block: Array, state: Words, step: int, dim: int, lanes: int) -> None:
    """Put the mean's gradient or value in the block, for the points in it."""
    data, terms = mean.data, mean.terms
    axes = dim if mean.has_gradient else 0
    for term in range(terms):
        if mean.is_drawn:
            for k in range(lanes):
                row = _drawn_row(state, k, step * terms + term, len(data), mean.reshuffle)
                for j in range(data.shape[1]):
                    block[at(DATA + j, k)] = data[row, j]
        else:
            for j in range(data.shape[1]):
                entry = data[term, j]
                for k in range(lanes):
                    block[at(DATA + j, k)] = entry
        call(mean.address, block, mean.constants, lanes)
        if terms == 1:
            break
        for i in range(axes):
            for k in range(lanes):
                before = block[at(GRADIENT_SUM + i, k)] if term else 0.0
                block[at(GRADIENT_SUM + i, k)] = block[at(GRADIENT + i, k)] + before
        if mean.has_value:
            for k in range(lanes):
                block[at(VALUE_SUM, k)] = block[at(VALUE, k)] + (block[at(VALUE_SUM, k)] if term else 0.0)
    else:
        for i in range(axes):
            for k in range(lanes):
                block[at(GRADIENT + i, k)] = block[at(GRADIENT_SUM + i, k)] / terms
        for k in range(lanes):
            block[at(VALUE, k)] = block[at(VALUE_SUM, k)] / terms
    if len(mean.bumps):
        _add_bumps(block, mean.bumps, dim, lanes)


@inner
def _add_truncated(block: Array, state: Words, sigma: float, radius: float, dim: int, lanes: int) -> None:
    """By rejection: from the Gaussian if the ball holds most of it, or else from the uniform law on the ball."""
    wide = radius * radius >= dim * (sigma * sigma)
    for k in range(lanes):
        while True:
            square = 0.0
            for i in range(dim):
                block[at(PROPOSAL + i, k)] = z = normal(state, k)
                square += z * z
            factor = sigma if wide else radius * uniform(state, k) ** (1 / dim) / math.sqrt(square)
            square *= factor * factor
            if square <= radius * radius and (wide or uniform(state, k) < math.exp(-square / (2 * sigma * sigma))):
                break
        for i in range(dim):
            block[at(GRADIENT + i, k)] += factor * block[at(PROPOSAL + i, k)]


@inner
def add_noise(recipe: Recipe, block: Array, state: Words, dim: int, lanes: int) -> None:
    if recipe.added == TRUNCATED:
        _add_truncated(block, state, recipe.sigma, recipe.radius, dim, lanes)
    elif recipe.added == VARYING:
        call(recipe.variance_address, block, recipe.mean.constants, lanes)
        for k in range(lanes):
            block[at(DEVIATION, k)] = math.sqrt(block[at(DEVIATION, k)])
        for i in range(dim):
            normals(state, block, lanes)
            for k in range(lanes):
                block[at(GRADIENT + i, k)] += block[at(DEVIATION, k)] * block[at(NORMAL, k)]
    elif recipe.added != NOTHING:
        for j in range(dim):
            normals(state, block, lanes)
            for i in range(j, j + 1 if recipe.added == ISOTROPIC else dim):
                weight = recipe.sigma if recipe.added == ISOTROPIC else recipe.cholesky[i, j]
                for k in range(lanes):
                    block[at(GRADIENT + i, k)] += weight * block[at(NORMAL, k)]


@cached(nogil=True, error_model="numpy", _nrt=False)
def sample(
    recipe: Recipe,
    block: Array,
    state: Words,
    step: int,
    points: Array,
    streams: Words,
    gradients: Array,
    values: Array,
) -> None:
    """Fill in `gradients` and `values`, and move the streams on. A mean with no address counts as zero."""
    count, dim = points.shape
    for first in range(0, count, LANES):
        lanes = min(LANES, count - first)
        for k in range(lanes):
            for i in range(dim):
                block[at(POINT + i, k)] = points[first + k, i]
                block[at(GRADIENT + i, k)] = 0.0
            for i in range(WORDS):
                state[at(i, k)] = streams[first + k, i]
        if recipe.mean.address:
            average(recipe.mean, block, state, step, dim, lanes)
        add_noise(recipe, block, state, dim, lanes)
        for k in range(lanes):
            values[first + k] = block[at(VALUE, k)]
            for i in range(dim):
                gradients[first + k, i] = block[at(GRADIENT + i, k)]
            for i in range(WORDS):
                streams[first + k, i] = state[at(i, k)]


@cached(error_model="numpy", _nrt=False)
def choose_rows(state: Words, step: int, rows: int, reshuffle: bool, streams: Words, chosen: Indices) -> None:
    """Fill in the minibatch that `average` would take for each stream, and move the streams on."""
    count, terms = chosen.shape
    for run in range(count):
        for i in range(WORDS):
            state[at(i, 0)] = streams[run, i]
        for term in range(terms):
            chosen[run, term] = _drawn_row(state, 0, step * terms + term, rows, reshuffle)
        for i in range(WORDS):
            streams[run, i] = state[at(i, 0)]
