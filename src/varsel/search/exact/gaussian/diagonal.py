"""The dual bound's diagonal matrix D.

The view `drops` is kept scaled so that D is the identity, and I − V is positive definite. Fixing
and dropping keep that true, but leave slack, and the smaller D is, the stronger the bound.

Lowering D takes many updates of rank one to a symmetric matrix. Only its lower triangle is kept,
and the updates wait until four can be made in one pass over it.
"""

import numpy as np

from varsel.compiled import inlined, step
from varsel.compiled.lanes import LANES, blocks, columns, spread, view, where
from varsel.compiled.vectors import add, clear
from varsel.search.exact.gaussian.node import Node, Pointer

_SHRUNK = 0.85  # of the width at which D was last tightened
_DEEP = 8  # moves to a leaf; a shallower subtree would not repay the work
_FIRST_SWEEPS = 6
_RESERVE = 0.1  # of an entry, kept as slack so that its neighbours can fall too
_STRIDE = 0.6  # of the remaining slack, taken at each step
_NEGLIGIBLE = 0.01

_BATCH = 4
# Rows of the scratch memory. The waiting updates' vectors come first.
_SCALES, _D, _MATRIX = range(_BATCH, _BATCH + 3)


@inlined
def worth_tightening(node: Node) -> bool:
    head = node.head
    depth = min(head.high - head.size, head.size + head.span - head.low)
    return head.tight_width == 0 or (head.width < _SHRUNK * head.tight_width and depth > _DEEP)


@step
def tighten_diagonal(node: Node, scratch: Pointer) -> None:
    """Lower D towards V, one entry at a time while following W = (D − V)⁻¹, and rescale."""
    width, drops, d, scales = node.head.width, node.drops, scratch[_D], scratch[_SCALES]
    _invert(drops, width, scratch)
    for j in blocks(width):
        d[j] = spread(1)
    for remaining in range(0 if node.head.tight_width else _FIRST_SWEEPS - 1, -1, -1):
        waiting = 0
        for k in range(width):
            entry = scratch[_MATRIX + k][k]
            for earlier in range(waiting):
                entry += scales[earlier] * scratch[earlier][k] * scratch[earlier][k]
            # D − V stays positive definite until d[k] has fallen by 1 / W[k, k].
            slack = 1 / entry
            fall = _STRIDE * (slack - _RESERVE * d[k])
            if abs(fall) > _NEGLIGIBLE * d[k]:
                d[k] -= fall
                _read_column(k, waiting, width, scratch)
                scales[waiting] = fall * slack / (slack - fall)
                waiting += 1
            if waiting == _BATCH or (waiting and k == width - 1):
                # The last sweep never looks back at the columns that it has passed.
                _update(waiting, 0 if remaining else k + 1, width, scratch)
                waiting = 0
    for i in range(width):
        d[i] = 1 / np.sqrt(d[i])
        node.dual[i] /= d[i]
    for j in blocks(width):
        drops[-1][j] *= d[j]
        for i in range(width):
            drops[i][j] *= d[i] * d[j]
    node.head.tight_width = width


@step
def _invert(drops: Pointer, width: int, scratch: Pointer) -> None:
    """Sweep every column of V − I, which leaves W."""
    matrix = view(scratch, _MATRIX)
    for i in range(width):
        for j in blocks(i + 1):
            matrix[i][j] = drops[i][j]
        matrix[i][i] -= 1
    for k in range(width):
        waiting = k % _BATCH
        _read_column(k, waiting, width, scratch)
        scratch[_SCALES][waiting] = -1 / scratch[waiting][k]
        scratch[waiting][k] -= 1
        matrix[k][k] -= 2  # With the update, that makes it minus one over the pivot.
        if waiting == _BATCH - 1 or k == width - 1:
            _update(waiting + 1, 0, width, scratch)


@step
def _read_column(k: int, waiting: int, width: int, scratch: Pointer) -> None:
    """Make the next update's vector column k, as it will be after those that are waiting."""
    matrix, line = view(scratch, _MATRIX), scratch[waiting]
    clear(line, width)
    for j in blocks(k):
        line[j] = where(columns(j) < k, matrix[k][j], 0)
    for i in range(k, width):
        line[i] = matrix[i][k]
    for earlier in range(waiting):
        add(line, scratch[_SCALES][earlier] * scratch[earlier][k], scratch[earlier], width)


@step
def _update(waiting: int, start: int, width: int, scratch: Pointer) -> None:
    """Add the waiting updates to the rows and columns from `start` on."""
    matrix, scales = view(scratch, _MATRIX), scratch[_SCALES]
    for unused in range(waiting, _BATCH):
        scales[unused] = 0.0
        clear(scratch[unused], width)
    a, b, c, d, first = scratch[0], scratch[1], scratch[2], scratch[3], 0
    for j in blocks(width):
        aj, bj, cj, dj = scales[0] * a[j], scales[1] * b[j], scales[2] * c[j], scales[3] * d[j]
        for i in range(max(first, start), width if first + LANES > start else 0):
            matrix[i][j] = matrix[i][j] + a[i] * aj + b[i] * bj + c[i] * cj + d[i] * dj
        first += LANES
