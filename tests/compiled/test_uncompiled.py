import ast
import math
from pathlib import Path

import numpy as np
import pytest

import varsel
from varsel.compiled import kernel, step, uncompiled
from varsel.compiled.lanes import (
    anywhere,
    blocks,
    columns,
    every,
    highest,
    largest,
    padded,
    spread,
    summed,
    total,
    view,
    where,
)
from varsel.compiled.vectors import dot

RECORD = np.dtype([("size", np.int64), ("ratio", np.float64)])


@step
def _clipped(values, j, width):
    return where(columns(j) < width, min(max(values[j], -0.5), 1), 0)


@kernel
def _summarise(matrix, first, width, records, divisor):
    rows, record = view(view(matrix), first), records[0]
    sums, most, negative = spread(0), spread(-np.inf), False
    for j in blocks(width):
        rows[0][j] = clipped = _clipped(rows[-1], j, width)
        sums += clipped * clipped
        most, negative = max(most, clipped), negative | anywhere(clipped < 0)
    record.size, record.ratio = width, 1.0 / divisor - math.log(divisor)
    return total(sums), largest(most), negative


@pytest.mark.parametrize("width", [0, 1, 8, 21])
def test_both_ways_of_running_a_kernel_give_what_numpy_does(width):
    values = np.random.RandomState(width).randn(width)
    clipped = np.clip(values, -0.5, 1)
    for run in _summarise, lambda *arguments: uncompiled.run(_summarise, *arguments):
        matrix, records = padded(2, 21), np.zeros(1, RECORD)
        matrix[0, :width] = values
        squares, most, negative = run(matrix, 1, width, records, 0.0)
        assert squares == pytest.approx(clipped @ clipped)
        assert (most, negative) == (clipped.max(initial=-np.inf), (clipped < 0).any())
        assert matrix[1, :width].tolist() == clipped.tolist()
        assert records[0].tolist() == (width, np.inf)


@pytest.mark.parametrize(("first", "width"), [(0, 8), (2, 8), (1, 9)])
def test_uncompiled_indices_are_checked(first, width):
    with pytest.raises(IndexError):
        uncompiled.run(_summarise, np.zeros((2, 12)), first, width, np.zeros(1, RECORD), 1.0)


@kernel
def _by_row(matrix, factors, rank, products, sums):
    rows, positive, most = view(matrix), 0.0, -np.inf
    for i in every(1, len(products)):
        products[i] = product = dot(rows[i], view(factors), rank)
        positive, most = (
            positive + summed(where(product > 0, product, 0.0)),
            max(most, highest(product)),
        )
        for j in blocks(rank):
            view(sums)[j] += summed(product * rows[i][j])
    return positive, most


@pytest.mark.parametrize("n", [1, 2, 8, 9, 30])
def test_the_turns_of_a_loop_taken_together_give_what_numpy_does(n):
    random = np.random.RandomState(n)
    matrix, factors = random.randn(n, 16), random.randn(16)
    expected = matrix[1:] @ factors
    for run in _by_row, lambda *arguments: uncompiled.run(_by_row, *arguments):
        products, sums = np.zeros(n), np.zeros(16)
        positive, most = run(matrix, factors, 16, products, sums)
        assert products == pytest.approx([0, *expected])
        assert sums == pytest.approx(expected @ matrix[1:])
        assert positive == pytest.approx(expected[expected > 0].sum())
        assert most == pytest.approx(expected.max(initial=-np.inf))
    with pytest.raises(IndexError):
        uncompiled.run(_by_row, matrix, factors, 16, np.zeros(n + 1), sums)


def test_no_kernel_adds_two_comparisons():
    """Numba counts them, where NumPy would take their logical or."""
    sums = [
        f"{path.name}:{node.lineno}"
        for path in Path(varsel.__file__).parent.rglob("*.py")
        if "varsel.compiled" in (source := path.read_text("utf-8"))
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub)
        if isinstance(node.left, ast.Compare) and isinstance(node.right, ast.Compare)
    ]
    assert not sums
