"""Products of a model's columns with coefficients, with the rows' slopes and with each other."""

from typing import Any

import numpy as np

from varsel.compiled import inlined, step
from varsel.compiled.lanes import LANES, blocks, every, spread, summed, view
from varsel.compiled.vectors import add, clear, dot
from varsel.model.glm.losses import log1p_of_fraction
from varsel.model.logits.arrays import STRETCH, Data, LogitWork

_STEEP = 1e3
"""A column this much longer than its distance from those before it is made orthogonal to them."""


@step
def choose_mixing(work: LogitWork, first: int, last: int, skipped: int) -> None:
    """Say how the span's columns from `first` to `last` are kept, `skipped` places further on.

    A Hessian squares the condition number, so nearly dependent columns cannot be used as they are.
    """
    span = work.span
    for a in range(first, last):
        row = view(work.mixing)[a + skipped]
        clear(row, len(work.mixing))
        row[a + skipped] = 1.0
        if not span.plain and a >= int(span.intercept) and span.slopes[a, a] > _STEEP:
            for b in range(a + 1):
                row[b + skipped * int(b >= first)] = span.slopes[a, b]


@step
def pack(x: np.ndarray, columns: np.ndarray, work: LogitWork, first: int, rank: int) -> None:
    """Copy these design columns into `values`, from place `first` on."""
    values, source, places = view(work.values), view(x), view(columns)
    for i in every(len(x)):
        for a in range(first, rank):
            values[i][a] = source[i][places[a]]
    for a in range(first, rank):
        if work.mixing[a, a] != 1:
            for i in every(len(x)):
                values[i][a] = 0.0
                for b in range(a + 1):
                    values[i][a] += view(work.mixing)[a][b] * source[i][places[b]]


@step
def combine(data: Data, work: LogitWork, rank: int, parameters: Any, target: np.ndarray) -> None:
    """The linear predictors of these parameters, without the offset."""
    values, factors = view(work.values), view(work.spare)[0]
    for k in range(data.predictors):
        clear(factors, rank)
        for a in range(rank):
            factors[a] = parameters[data.cuts + a * data.predictors + k]
        for i in every(len(data.y)):
            view(target)[k][i] = dot(values[i], factors, rank)


@step
def correlate(data: Data, work: LogitWork, rank: int) -> None:
    """The gradient of the coefficients, from the slopes of the rows."""
    values, sums, n = view(work.values), view(work.spare)[0], len(data.y)
    for k in range(data.predictors):
        slope = view(work.slope)[k]
        clear(sums, rank)
        for i in every(0, n - 3, 4):
            a, b, c, d = slope[i], slope[i + 1], slope[i + 2], slope[i + 3]
            rows = view(values, i)
            for j in blocks(rank):
                sums[j] += summed(a * rows[0][j] + b * rows[1][j] + c * rows[2][j] + d * rows[3][j])
        for i in range(n - n % 4, n):
            add(sums, slope[i], values[i], rank)
        for column in range(rank):
            work.gradient[data.cuts + column * data.predictors + k] = sums[column]


@inlined
def stretch_weights(work: LogitWork) -> Any:
    """Where `accumulate` finds the weight of each row of a stretch."""
    return view(work.stretch)[2 * STRETCH]


@step
def accumulate(work: LogitWork, rows: Any, count: int, first: int, rank: int) -> None:
    """Add the weighted products of a stretch of rows to the lower triangle, from row `first`."""
    weighted, products = view(view(work.stretch), STRETCH), view(work.products)
    for i in every(count):
        weight = stretch_weights(work)[i]
        for j in blocks(rank):
            weighted[i][j] = weight * rows[i][j]
    for a in range(first, rank, 4):
        for j in blocks(min(a + 4, rank)):
            s0, s1, s2, s3 = spread(0.0), spread(0.0), spread(0.0), spread(0.0)
            for i in every(count):
                row, right = rows[i], weighted[i][j]
                s0, s1 = s0 + summed(row[a] * right), s1 + summed(row[a + 1] * right)
                s2, s3 = s2 + summed(row[a + 2] * right), s3 + summed(row[a + 3] * right)
            products[a][j] += s0
            products[a + 1][j] += s1
            products[a + 2][j] += s2
            products[a + 3][j] += s3


@step
def transfer(
    work: LogitWork, first: int, rank: int, each: int, row: int, column: int, sign: float
) -> None:
    """Add `products` to the Hessian, at every `each`-th place from this row and column."""
    hessian = view(work.hessian)
    for a in range(first, rank):
        for b in range(a + 1):
            hessian[row + a * each][column + b * each] += sign * view(work.products)[a][b]


@step
def clear_rows(matrix: np.ndarray, first: int, last: int) -> None:
    """Clear these rows of a lower triangle."""
    for a in range(first, last):
        clear(view(matrix)[a], last)


@step
def make_moves(data: Data, work: LogitWork, rank: int) -> None:
    """Find what the steps in `changes` do to each row's linear predictors."""
    each = data.predictors
    for i in every(0, len(data.y), 4):
        rows = view(view(work.values), i)
        for k in range(each):
            changes, moves = view(view(work.changes), data.cuts + k), view(work.moves)
            for lane in blocks(LANES):
                s0, s1, s2, s3 = spread(0.0), spread(0.0), spread(0.0), spread(0.0)
                for a in range(rank):
                    change = changes[a * each][lane]
                    s0, s1 = s0 + rows[0][a] * change, s1 + rows[1][a] * change
                    s2, s3 = s2 + rows[2][a] * change, s3 + rows[3][a] * change
                moves[i * each + k][lane], moves[(i + 1) * each + k][lane] = s0, s1
                moves[(i + 2) * each + k][lane], moves[(i + 3) * each + k][lane] = s2, s3


SHARE, EXCESS, STRAIN, PREDICTED, PROVED = range(5)
"""The rows of `LogitWork.lanes`."""


@inlined
def log_of_positive(x: float) -> float:
    """Unlike the C library's logarithm, it runs on vector registers."""
    bits = np.float64(x).view(np.int64)
    mantissa = np.int64((bits & (2**52 - 1)) | (1023 << 52)).view(np.float64)
    return (np.int32(bits >> 52) - 1023) * np.log(2.0) + log1p_of_fraction(mantissa - 1)


@inlined
def excess_of(u: Any) -> Any:
    """For u ≥ −1, at least what twice (1 + u)ln(1 + u) − u has beyond u²."""
    return u * u * u * (u * (2 / 3) - 1 / 3)
