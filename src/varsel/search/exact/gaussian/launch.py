"""From a root to a descent that is ready to run."""

from itertools import pairwise

import numpy as np

from varsel.compiled import kernel, step
from varsel.compiled.lanes import view
from varsel.model.problem import Problem
from varsel.search.exact.gaussian import node
from varsel.search.exact.gaussian.descent import RESUMED, Descent
from varsel.search.exact.gaussian.leaves import CAPACITY
from varsel.search.exact.gaussian.node import LEAST, Pointer, node_at
from varsel.search.exact.gaussian.root import Root
from varsel.search.exact.incumbents import Incumbents
from varsel.search.exact.rules import FREE, IN, OUT
from varsel.search.exact.tree import Task


def launch(
    task: Task, root: Root, incumbents: Incumbents, margin: float, two_sided: bool
) -> Descent:
    """In a search by size, a free term with no column gets one that explains nothing."""
    terms, fixed = (task.state == FREE).nonzero()[0], int(np.count_nonzero(task.state == IN))
    counts = np.bincount(root.owner, minlength=len(task.state))
    idle = terms[counts[terms] == 0]
    owner = np.concatenate([root.owner, idle])
    width, widest = len(owner), int(counts.max())
    first, reach = (fixed, len(terms)) if incumbents.by_size else (root.rank, width)
    sizes = slice(first, first + reach + 1)
    descent = Descent.allocate(task, terms, sizes, _implications(incumbents, terms, idle), width)

    rows, heads = descent.stack[0], descent.heads[:1]
    _fill_adds(heads, rows, root.upper, width)
    if two_sided:
        _fill_drops(heads, rows, root.upper, root.inverse.copy(), owner)
    fewest, most = (count - fixed for count in incumbents.term_range(task.bounds))
    in_terms = incumbents.by_size or (
        two_sided and most < len(terms) < width and _size_binds(rows, root, incumbents, most)
    )
    span, bounds = len(terms) if in_terms else width, task.bounds[sizes]
    rows[node.BOUND, : span + 1] = bounds if span == reach else bounds.min()
    _fill_columns(heads, rows, terms.searchsorted(owner), counts[owner], in_terms)
    # The VIFs of a problem that stands in for another are not those of its own triangle.
    if incumbents.rules.max_vif is not None and incumbents.problem.fitted is incumbents.problem:
        rows[LEAST, :width] = _least_pivots(
            root, incumbents.problem, incumbents.rules.max_vif, owner
        )

    head, settings = descent.heads[0], descent.settings[0]
    head["width"], head["span"], head["high"], head["volume"] = width, span, span, 1
    head["rss_none"], head["rss_all"] = root.rss_none, root.rss_all
    settings["terms"], settings["fewest"], settings["most"] = len(terms), fewest, most
    settings["sizes"], settings["widest"] = reach + 1, 1 if in_terms else widest
    settings["in_terms"], settings["by_size"] = in_terms, incumbents.by_size
    settings["two_sided"], settings["margin"] = two_sided, margin
    settings["floor"], settings["enough"] = root.triangle.residual_floor, CAPACITY // 2
    # A model with no residual degrees of freedom would not stand.
    largest = root.rank + min(width, most * widest)
    settings["eager"] = incumbents.winner_takes_all and largest <= incumbents.highest_rank
    # Greedy paths go first, so that the tree has good models to beat.
    greedy = (node.TO_FIX, node.TO_DROP) if two_sided and task.hint != RESUMED else ()
    for level, move in enumerate(greedy, 1):
        descent.stack[level], descent.heads[level] = rows, descent.heads[0]
        descent.heads[level]["greedy"], settings["level"] = move, level
    return descent


def launch_relaxed(task: Task, root: Root, incumbents: Incumbents) -> Descent:
    """A descent that stops at its first find. Free terms with no column take no part in it."""
    state = task.state.copy()
    state[(state == FREE) & (np.bincount(root.owner, minlength=len(state)) == 0)] = OUT
    loose = Task(state, np.zeros(len(task.bounds)), RESUMED)
    descent = launch(loose, root, incumbents, root.margin, True)
    settings = descent.settings[0]
    settings["fewest"], settings["eager"], settings["enough"] = 0, False, 1
    descent.stack[0, LEAST, : len(root.owner)] = -np.inf
    return descent


def _size_binds(rows: np.ndarray, root: Root, incumbents: Incumbents, room: int) -> bool:
    """Whether more terms earn their penalty than there is room for.

    The bound then does better to count terms, and to take one column for each as the least penalty.
    """
    full = root.rank + len(root.owner)
    scale, shift = incumbents.scale[: full + 1], incumbents.shift[: full + 1]
    if (scale[1:] < scale[:-1]).any() or (shift[1:] < shift[:-1]).any():
        return False
    drops = rows[-len(root.owner) - 1 :]
    costs = np.bincount(root.owner, drops[0, : len(root.owner)] ** 2 / drops[1:].diagonal())
    without = full - np.bincount(root.owner)
    keys = scale[without] * (root.rss_all + costs) + shift[without]
    return int(np.sum(keys > scale[full] * root.rss_all + shift[full])) > 0.8 * room


def _implications(incumbents: Incumbents, terms: np.ndarray, idle: np.ndarray) -> np.ndarray:
    """The rules among these terms, by their positions."""
    rules = incumbents.rules.implications
    if len(idle) > 1 and incumbents.rules.only_marginality:
        # Such terms are interchangeable, and ties take them in order of name.
        idle = np.setdiff1d(idle, rules[:, ::2])
        idle = idle[np.argsort(incumbents.problem.terms.tie_rank[idle])]
        chain = np.array([(b, IN, a, IN) for a, b in pairwise(idle)], np.int64)
        rules = np.vstack([rules, chain.reshape(-1, 4)])
    if len(rules):
        rules = rules[np.isin(rules[:, ::2], terms).all(axis=1)]
        rules[:, ::2] = np.searchsorted(terms, rules[:, ::2])
    return rules


def _least_pivots(root: Root, problem: Problem, max_vif: float, owner: np.ndarray) -> np.ndarray:
    least = np.full(len(owner), np.inf)
    least[: len(root.owner)] = (1 - 1e-6) / (max_vif * root.lengths**2)
    return np.where(np.diff(problem.terms.starts)[owner] == 1, least, -np.inf)


@kernel
def _fill_columns(
    heads: np.ndarray, rows: np.ndarray, term: np.ndarray, widths: np.ndarray, in_terms: bool
) -> None:
    root = node_at(heads, rows, 0)
    for j in range(len(term)):
        root.term[j], root.least[j], root.share[j] = term[j], -np.inf, 0.5
        root.unit[j] = 0.0 if in_terms and j > 0 and term[j] == term[j - 1] else 1.0
        root.weight[j] = 1.0 if in_terms else 1 / widths[j]


@kernel
def _fill_adds(heads: np.ndarray, rows: np.ndarray, upper: np.ndarray, width: int) -> None:
    """Write the Gram matrix and the cross-products. Columns beyond the root's are orthonormal."""
    adds, size = node_at(heads, rows, 0).adds, len(upper) - 1
    for i in range(size):
        row = adds[i]
        for k in range(i + 1):
            amount, source = upper[k, i], view(upper)[k]
            adds[-1][i] += amount * source[size]
            for j in range(i, size):
                row[j] += amount * source[j]
        for j in range(i):
            row[j] = adds[j][i]
    for i in range(size, width):
        adds[i][i] = 1.0


@kernel
def _fill_drops(
    heads: np.ndarray, rows: np.ndarray, upper: np.ndarray, inverse: np.ndarray, owner: np.ndarray
) -> None:
    """Write V and the coefficients, using up `inverse`, whose rows have V as their products."""
    size, width, half = len(inverse), len(owner), view(inverse)
    drops, scales, first = node_at(heads, rows, 0).drops, np.zeros(width), 0
    for i in range(size):
        # Each term's block of V is made the identity, which suits a diagonal D.
        first = first if owner[i] == owner[first] else i
        for k in range(first, i):
            along = _product(half[i], half[k], first, size)
            for j in range(first, size):
                half[i][j] -= along * half[k][j]
        length = np.sqrt(_product(half[i], half[i], first, size))
        for j in range(first, size):
            half[i][j] /= length
            drops[-1][i] += half[i][j] * upper[j, size]
        for k in range(i + 1):
            drops[i][k] = drops[k][i] = _product(half[i], half[k], first, size)
    for i in range(size, width):
        drops[i][i] = 1.0
    # Diagonal dominance gives a first D, which is scaled to the identity.
    for i in range(width):
        for j in range(width):
            scales[i] += 1.1 * abs(drops[i][j])
        scales[i] = 1 / np.sqrt(scales[i])
    for i in range(width):
        drops[-1][i] *= scales[i]
        for j in range(width):
            drops[i][j] *= scales[i] * scales[j]


@step
def _product(a: Pointer, b: Pointer, start: int, stop: int) -> float:
    result = 0.0
    for j in range(start, stop):
        result += a[j] * b[j]
    return result
