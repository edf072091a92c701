"""Householder QR of tall data, read in place a cache-sized block of rows at a time.

The reductions are our own kernels because they copy nothing, give the same bits on any number of
threads, and never wait for BLAS's threads, which on a busy machine cost far more than the sums.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import types

from varsel.compiled import kernel, step
from varsel.compiled.lanes import LANES, blocks, padded, spread, total, view
from varsel.compiled.vectors import dot

PANEL = 4
"""Columns are worked on this many at a time, so they are padded to a multiple of it."""
BLOCK_ROWS = 512
_TURN = 10**9  # rows × columns² between chances for Ctrl-C

Pointer = Any
Four = tuple[float, float, float, float]

_VANISHING = 1e-290  # a sum of squares so near underflow that it has lost digits


class Shifted(NamedTuple):
    """The matrix [x y] − shift, after a column of ones if asked, with each row scaled."""

    x: np.ndarray
    y: np.ndarray
    shift: np.ndarray
    scales: np.ndarray
    """Contiguous."""
    ones: bool

    def part(self, rows: slice) -> "Shifted":
        return Shifted(self.x[rows], self.y[rows], self.shift, self.scales[rows], self.ones)

    def reduce(self, kernel: Any) -> np.ndarray:
        """The triangle that `kernel(*self, triangle, block)` builds up, from zeros."""
        width = self.ones + len(self.shift)
        room = -(-width // PANEL) * PANEL
        upper, block = np.zeros((room, room)), padded(room, min(len(self.y), BLOCK_ROWS))
        block[width:] = 0
        turn = BLOCK_ROWS * (_TURN // (BLOCK_ROWS * width**2) + 1)
        for start in range(0, len(self.y), turn):
            rows = self if len(self.y) <= turn else self.part(slice(start, start + turn))
            kernel(*rows, upper, block)
        return np.ascontiguousarray(upper[:width, :width])


@step
def load_block(
    x: np.ndarray, y: np.ndarray, shift: np.ndarray, scales: np.ndarray, ones: bool,
    start: int, block: Pointer,
) -> int:  # fmt: skip
    """Make block[c] column c of the rows from `start`, padded with zeros. Returns their number."""
    n, m = x.shape
    height = min(BLOCK_ROWS, n - start)
    for c in range(ones + m + 1):
        for i in range(height, -(-height // LANES) * LANES):
            block[c][i] = 0.0
    for i in range(height):
        block[0][i] = scales[start + i]
        block[ones + m][i] = (y[start + i] - shift[m]) * scales[start + i]
    factors, stride = view(scales[start:]), x.strides[0] // x.itemsize
    for c in range(m):
        column, origin, source = block[ones + c], shift[c], view(x[start:, c])
        if stride == 1:  # apart, so that it is vectorised
            for i in range(height):
                column[i] = (source[i] - origin) * factors[i]
        else:
            for i in range(height):
                column[i] = (x[start + i, c] - origin) * factors[i]
    return height


@step
def products(block: Pointer, height: int, j: int, c: int) -> tuple[Four, Four]:
    """The panel from column j times columns c and c + 1: as many sums as fit in registers."""
    u0, u1, u2, u3 = block[j], block[j + 1], block[j + 2], block[j + 3]
    a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = spread(0.0)
    for i in blocks(height):
        v0, v1, v2, v3, a, b = u0[i], u1[i], u2[i], u3[i], block[c][i], block[c + 1][i]
        a0, a1, a2, a3 = a0 + v0 * a, a1 + v1 * a, a2 + v2 * a, a3 + v3 * a
        b0, b1, b2, b3 = b0 + v0 * b, b1 + v1 * b, b2 + v2 * b, b3 + v3 * b
    first = total(a0), total(a1), total(a2), total(a3)
    return first, (total(b0), total(b1), total(b2), total(b3))


def qr_upper(matrix: np.ndarray) -> np.ndarray:
    """The square upper triangle R with R'R = matrix'matrix, for a float64 matrix."""
    rows, width = matrix.shape
    if rows * width**2 < _TURN:
        return triangle_of(np.ascontiguousarray(matrix), np.arange(width))
    plain = Shifted(matrix[:, :-1], matrix[:, -1], np.zeros(width), np.ones(rows), False)
    return plain.reduce(reflect_rows)


@kernel
def triangle_of(matrix: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """As `qr_upper`, for these columns of a contiguous matrix, and without a pause."""
    rows, width = len(matrix), len(columns)
    room, lines = -(-width // PANEL) * PANEL, -(-min(rows, BLOCK_ROWS) // LANES) | 1
    upper, block = np.zeros((room, room)), np.zeros((room, lines * LANES))
    for start in range(0, rows, BLOCK_ROWS):
        height = min(BLOCK_ROWS, rows - start)
        for i in range(-(-height // LANES) * LANES):
            for c in range(width):
                block[c, i] = matrix[start + i, columns[c]] if i < height else 0.0
        _absorb(view(upper), view(block), height, room)
    return corner(upper, 0, width)


@kernel
def corner(matrix: np.ndarray, start: int, stop: int) -> np.ndarray:
    """A copy of these rows and columns. Slicing would take far longer to compile."""
    result = np.zeros((stop - start, stop - start))
    for i in range(stop - start):
        for j in range(stop - start):
            result[i, j] = matrix[start + i, start + j]
    return result


def inverse(upper: np.ndarray) -> np.ndarray:
    """The inverse of an upper triangle. If it has none, some entries are not finite."""
    return invert(np.ascontiguousarray(upper), len(upper))


def norms(matrix: np.ndarray) -> np.ndarray:
    """The length of each column."""
    return np.sqrt(np.einsum("ij,ij->j", matrix, matrix))


@kernel
def invert(upper: np.ndarray, size: int) -> np.ndarray:
    """As `inverse`, for the first rows and columns of a contiguous triangle."""
    result = np.zeros((size, size))
    rows = view(result)
    for i in range(size - 1, -1, -1):
        row = rows[i]
        row[i] = 1.0
        for k in range(i + 1, size):
            later, amount = rows[k], upper[i, k]
            for c in range(k, size):
                row[c] -= amount * later[c]
        for c in range(i, size):
            row[c] /= upper[i, i]
    return result


@kernel
def reflect_rows(
    x: np.ndarray, y: np.ndarray, shift: np.ndarray, row_scales: np.ndarray, ones: bool,
    triangle: np.ndarray, block_memory: np.ndarray,
) -> None:  # fmt: skip
    for start in range(0, len(y), BLOCK_ROWS):
        height = load_block(x, y, shift, row_scales, ones, start, view(block_memory))
        _absorb(view(triangle), view(block_memory), height, len(triangle))


@step
def _absorb(upper: Pointer, block: Pointer, height: int, width: int) -> None:
    """The triangle so far sits on top of a block of rows, and takes it in."""
    for j in range(0, width, PANEL):
        h0, s0 = _reflect_in_panel(upper, block, height, j, j + PANEL)
        h1, s1 = _reflect_in_panel(upper, block, height, j + 1, j + PANEL)
        h2, s2 = _reflect_in_panel(upper, block, height, j + 2, j + PANEL)
        h3, s3 = _reflect_in_panel(upper, block, height, j + 3, j + PANEL)
        _reflect_rest(upper, block, height, j, width, (h0, h1, h2, h3), (s0, s1, s2, s3))


@kernel
def add_products(
    x: np.ndarray, y: np.ndarray, shift: np.ndarray, scales: np.ndarray, ones: bool,
    triangle: np.ndarray, block_memory: np.ndarray,
) -> None:  # fmt: skip
    """Add the rows' cross-products to the upper triangle. What falls below it means nothing."""
    upper, block, width = view(triangle), view(block_memory), len(triangle)
    for start in range(0, len(y), BLOCK_ROWS):
        height = load_block(x, y, shift, scales, ones, start, block)
        for j in range(0, width, PANEL):
            for c in range(j, width, 2):
                first, second = products(block, height, j, c)
                for k in range(PANEL):
                    upper[j + k][c] += first[k]
                    upper[j + k][c + 1] += second[k]


# These two are compiled once, and not again for each order, stride and flag of the input.
_ANY_LAYOUT = [types.Array(types.float64, ndim, "A", readonly=True) for ndim in (2, 1, 1, 1)]
for _reduction in reflect_rows, add_products:
    vars(_reduction)["types"] = (*_ANY_LAYOUT, types.boolean, *2 * [types.float64[:, ::1]])


@step
def _reflect_in_panel(
    upper: Pointer, block: Pointer, height: int, j: int, end: int
) -> tuple[float, float]:
    """Fold column j into the diagonal, and carry the columns up to `end` along.

    The reflection is I − scale × uu', where u is `head` on top of the block's column j.
    """
    u, top = block[j], upper[j]
    squares = dot(u, u, height)
    if squares < _VANISHING:
        return 0.0, 0.0
    length = np.copysign(np.sqrt(top[j] * top[j] + squares), top[j])
    head = top[j] + length
    scale = 1 / (length * head)
    top[j] = -length
    for c in range(j + 1, end):
        a = block[c]
        amount = scale * (head * top[c] + dot(u, a, height))
        top[c] -= amount * head
        for i in blocks(height):
            a[i] -= amount * u[i]
    return head, scale


@step
def _reflect_rest(
    upper: Pointer, block: Pointer, height: int, j: int, width: int, heads: Four, scales: Four
) -> None:
    """Apply the panel's reflections together to the later columns, two columns at a time."""
    u0, u1, u2, u3 = block[j], block[j + 1], block[j + 2], block[j + 3]
    overlaps = (products(block, height, j, j + 2), dot(u0, u1, height))
    for c in range(j + PANEL, width, 2):
        first, second = products(block, height, j, c)
        p0, p1, p2, p3 = _amounts(upper, j, c, heads, scales, overlaps, first)
        q0, q1, q2, q3 = _amounts(upper, j, c + 1, heads, scales, overlaps, second)
        a, b = block[c], block[c + 1]
        for i in blocks(height):
            v0, v1, v2, v3 = u0[i], u1[i], u2[i], u3[i]
            a[i] = a[i] - p0 * v0 - p1 * v1 - p2 * v2 - p3 * v3
            b[i] = b[i] - q0 * v0 - q1 * v1 - q2 * v2 - q3 * v3


@step
def _amounts(
    upper: Pointer, j: int, c: int, heads: Four, scales: Four,
    overlaps: tuple[tuple[Four, Four], float], along: Four,
) -> Four:  # fmt: skip
    """How much of each reflector leaves column c, allowing for its overlap with earlier ones."""
    r0, r1, r2, r3 = upper[j], upper[j + 1], upper[j + 2], upper[j + 3]
    (o2, o3), o1 = overlaps
    p0 = scales[0] * (heads[0] * r0[c] + along[0])
    p1 = scales[1] * (heads[1] * r1[c] + along[1] - o1 * p0)
    p2 = scales[2] * (heads[2] * r2[c] + along[2] - o2[0] * p0 - o2[1] * p1)
    p3 = scales[3] * (heads[3] * r3[c] + along[3] - o3[0] * p0 - o3[1] * p1 - o3[2] * p2)
    r0[c] -= p0 * heads[0]
    r1[c] -= p1 * heads[1]
    r2[c] -= p2 * heads[2]
    r3[c] -= p3 * heads[3]
    return p0, p1, p2, p3
