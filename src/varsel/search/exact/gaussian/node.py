"""A node of the tree, and the two moves that lead to its children.

At a node each term is in, out or free. The node sees its free columns in two ways:

- `adds`, with none of them in: their Gram matrix G and cross-products g with the response;
- `drops`, with all of them in: V = G⁻¹ and their coefficients β.

Each view is a matrix with its vector as row −1. Fixing a column in is a pivot on `adds`, dropping
it is a pivot on `drops`, and the other view only loses a row and a column. Terms and sizes are
counted from the root of the descent.

Invariant: past the last free column, the per-column vectors hold zeros, and the views hold numbers
that are finite and mean nothing.
"""

from typing import Any, NamedTuple

import numpy as np

from varsel.compiled import inlined, step
from varsel.compiled.lanes import blocks, view
from varsel.search.exact.rules import FREE, IN, OUT

Pointer = Any

# A free term is first marked, and then moved by `make_moves`.
TO_FIX, TO_DROP = 2 * IN, 2 * OUT

HEAD = np.dtype(
    [
        ("width", np.int64),  # free columns
        ("free_terms", np.int64),
        ("terms", np.int64),  # terms fixed in
        ("columns", np.int64),  # their columns
        ("size", np.int64),  # their size: one of those two counts
        ("surplus", np.int64),  # columns that are fixed in, beyond those that `size` counts
        ("span", np.int64),  # the size of the free terms
        ("low", np.int64),  # the smallest and largest sizes still alive
        ("high", np.int64),
        ("greedy", np.int64),  # a heuristic path makes only this move; 0 in the tree proper
        ("tight_width", np.int64),  # the width when D was last tightened; 0 if never
        ("rss_none", np.float64),
        ("rss_all", np.float64),
        ("volume", np.float64),  # the determinant of the fixed columns' Gram matrix
        ("cutoff", np.float64),  # the price at which the relaxation stops dropping
    ]
)

# The rows of a node's memory: these vectors, then `adds`, then `drops`.
STATE, BOUND, TERM, UNIT, WEIGHT, LEAST, DUAL, SHARE, VECTORS = range(9)


class Node(NamedTuple):
    head: Any
    rows: Pointer
    adds: Pointer
    drops: Pointer
    # for each term
    state: Pointer
    # for each size: a lower bound on the RSS, or infinity once the size is settled
    bound: Pointer
    # for each column
    term: Pointer
    unit: Pointer  # 1 if it counts towards the size, else 0
    weight: Pointer  # one over the size of its term
    least: Pointer  # with a smaller diagonal in G, its VIF would be too high
    dual: Pointer  # the dual bound's vector s
    share: Pointer  # how far the relaxation drops it, from 0 to 1


def node_height(width: int) -> int:
    return VECTORS + 2 * (width + 1)


@inlined
def node_at(heads: np.ndarray, stack: np.ndarray, level: int) -> Node:
    height = len(stack) // len(heads)
    rows = view(view(stack), level * height)
    adds, drops = view(rows, VECTORS + 1), view(rows, VECTORS + 1 + (height - VECTORS) // 2)
    return Node(
        heads[level], rows, adds, drops, rows[STATE], rows[BOUND], rows[TERM], rows[UNIT],
        rows[WEIGHT], rows[LEAST], rows[DUAL], rows[SHARE],
    )  # fmt: skip


@step
def copy_rows(source: Pointer, target: Pointer, first: int, stop: int, width: int) -> None:
    for j in blocks(width):
        for i in range(first, stop):
            target[i][j] = source[i][j]


@step
def add_outer(matrix: Pointer, left: Pointer, right: Pointer, scale: float, width: int) -> None:
    """Add scale × left × right' to the matrix. Neither vector may be one of its rows."""
    for j in blocks(width):
        scaled = scale * right[j]
        for i in range(width):
            matrix[i][j] += left[i] * scaled


@step
def pivot(matrix: Pointer, column: int, width: int, line: Pointer) -> float:
    """Eliminate a column from a view, and return the change that makes to the RSS."""
    cross, inverse = matrix[-1], 1 / matrix[column][column]
    slope = cross[column] * inverse
    change = slope * cross[column]
    for j in blocks(width):
        line[j] = matrix[column][j]
        cross[j] -= slope * line[j]
    add_outer(matrix, line, line, -inverse, width)
    return change


@step
def sweep(matrix: Pointer, column: int, width: int, line: Pointer) -> None:
    """A pivot that keeps its column. Sweeping every column leaves minus the inverse."""
    inverse = 1 / matrix[column][column]
    for j in blocks(width):
        line[j] = matrix[column][j]
    line[column] -= 1
    add_outer(matrix, line, line, -inverse, width)
    matrix[column][column] = -inverse


@step
def make_moves(node: Node, settings: Any, line: Pointer) -> None:
    """Fix and drop the marked terms, column by column."""
    head, adds, drops = node.head, node.adds, node.drops
    for column in range(head.width - 1, -1, -1):
        move = node.state[int(node.term[column])]
        if move == FREE:
            continue
        head.span -= int(node.unit[column])
        if move == TO_FIX:
            head.size += int(node.unit[column])
            head.columns += 1
            head.volume *= max(adds[column][column], 0.0)
            head.rss_none -= pivot(adds, column, head.width, line)
        elif settings.two_sided:
            head.rss_all += pivot(drops, column, head.width, line)
        # The last column takes its place.
        last = head.width = head.width - 1
        for j in blocks(last + 1):
            adds[column][j], drops[column][j] = adds[last][j], drops[last][j]
        for i in range(-1, last):
            adds[i][column], drops[i][column] = adds[i][last], drops[i][last]
        for i in range(TERM, VECTORS):
            node.rows[i][column], node.rows[i][last] = node.rows[i][last], 0.0
    fixed = free = 0
    for term in range(settings.terms):
        node.state[term] = min(max(node.state[term], OUT), IN)
        fixed += node.state[term] == IN
        free += node.state[term] == FREE
    head.terms, head.free_terms = fixed, free
    head.surplus = 0 if settings.by_size else head.columns - head.size


@step
def pool(node: Node, amounts: Pointer, sums: Pointer) -> None:
    """Replace each column's amount with its term's amount for each unit of size."""
    width = node.head.width if node.head.width > node.head.free_terms else 0
    for i in range(width):
        sums[int(node.term[i])] = 0.0
    for i in range(width):
        sums[int(node.term[i])] += amounts[i]
    for i in range(width):
        amounts[i] = sums[int(node.term[i])] * node.weight[i]
