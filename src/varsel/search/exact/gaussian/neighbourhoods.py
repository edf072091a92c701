"""Better incumbents for a hard search, from exact searches among a few promising terms."""

from collections.abc import Iterator

import numpy as np

from varsel.linalg.dense import norms
from varsel.model.linear import LinearProblem
from varsel.search.exact.incumbents import Incumbents
from varsel.search.exact.tree import FREE, IN, OUT, Task
from varsel.terms import Subset

_MEMBERS = 20  # of a model's terms, the weakest that may leave
_NEWCOMERS = 20


def neighbourhoods(problem: LinearProblem, incumbents: Incumbents) -> Iterator[Task]:
    """One around each leading model, until every leader has had its turn."""
    seen: set[Subset] = set()
    start = problem.terms.with_parents(problem.forced)
    while True:
        leaders = [model.subset for model in incumbents.leaders()] or [start]
        subset = next((subset for subset in leaders if subset not in seen), None)
        if subset is None:
            return
        seen.add(subset)
        bounds = np.zeros(len(incumbents.limits))
        if incumbents.by_size:
            bounds[np.abs(np.arange(len(bounds)) - len(subset)) > 2] = np.inf
        yield Task(_around(problem, subset), bounds)


def _around(problem: LinearProblem, subset: Subset) -> np.ndarray:
    terms, triangle = problem.terms, problem.triangle
    x, y = triangle.matrix[:, :-1], triangle.matrix[:, -1]
    columns = terms.columns(subset)
    kept, slopes, root, _ = triangle.solve(columns)
    columns = columns[kept]
    basis = x[:, columns] @ root
    along = basis.T @ x
    cross = (y - x[:, columns] @ slopes) @ x
    squares = triangle.norms[:-1] ** 2
    left = np.maximum(squares - norms(along) ** 2, 1e-12 * squares + 1e-300)

    # Leaving out a member frees one direction, which each other column then shares in.
    lengths = norms(root.T)
    freed, loss = (root / lengths[:, None]) @ along, slopes / lengths
    swaps = (cross + loss[:, None] * freed) ** 2 / (left + freed**2) - loss[:, None] ** 2

    state = np.full(len(terms), OUT, np.int8)
    count = min(_NEWCOMERS, max(problem.n - len(columns) - 4, 2)) // 2
    for gains in cross**2 / left, swaps.max(axis=0, initial=-np.inf):
        promise = np.maximum.reduceat(gains, terms.starts[:-1])
        promise[list(subset)] = promise[state == FREE] = -np.inf
        state[list(terms.with_parents(np.argsort(-promise)[:count].tolist()))] = FREE
    strength = np.bincount(terms.owner[columns], loss**2, len(terms))[list(subset)]
    state[list(subset)] = IN
    state[np.array(subset, np.intp)[np.argsort(strength)[:_MEMBERS]]] = FREE
    state[list(problem.forced)] = IN
    return state
