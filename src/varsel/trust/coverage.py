"""An upper bound on the total weight, exp(−loss / 2), of all the models in a space.

The terms are decided one at a time, in or out. No model below a node of that tree has a lower
deviance than the node's largest model, nor a lower rank than its terms are sure to add, which
bounds the node's weight. The heaviest nodes are split further, and the rest add their bounds.
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import gammaln, logsumexp

from varsel.linalg.dense import qr_upper
from varsel.model.problem import Problem

LogWeight = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""Of deviances and ranks. It must not rise with either."""

_MOST_COLUMNS = 400
_ROTATED_CELLS = 6e7
_REFIT_WORK = 3e9
_MOST_REFITS = 5000


def log_count(problem: Problem, max_size: int | None) -> float:
    """The log of the number of subsets that hold the forced terms."""
    free = len(problem.terms) - len(problem.forced)
    sizes = np.arange(1 + (free if max_size is None else min(free, max_size - len(problem.forced))))
    return float(logsumexp(gammaln(free + 1) - gammaln(sizes + 1) - gammaln(free - sizes + 1)))


def log_total(
    problem: Problem,
    log_weight: LogWeight,
    order: Sequence[int],
    max_size: int | None,
    marginal: bool,
) -> float:
    """`order` has the forced terms first, and parents before children. Strong terms should lead.

    With `marginal`, an interaction counts only beside its parents.
    """
    terms = problem.terms
    if problem.baseline.wide or len(terms.owner) > _MOST_COLUMNS:
        return np.inf
    nodes = _Triangles(problem, order) if problem.least_squares else _Refits(problem, order)
    gains = _rank_gains(problem, order)
    held = np.zeros((1, len(terms)), bool)
    ranks = np.array([int(problem.baseline.intercept)])
    settled = []
    for depth, term in enumerate(order):
        if len(held) > (room := nodes.room()):
            bounds = _bounds(log_weight, nodes.deviances, ranks, gains[depth:])
            lightest, kept = np.split(np.argsort(bounds), [len(held) - room])
            settled.append(logsumexp(bounds[lightest]))
            held, ranks = held[kept], ranks[kept]
            nodes.keep(kept)
        free = term not in problem.forced
        needs = list(terms.parents.get(term, ())) if marginal and free else []
        enters = held[:, needs].sum(axis=1) == len(needs)
        if max_size is not None:
            enters &= held.sum(axis=1) < max_size
        leaves = np.full(len(held), free)
        nodes.split(term, held, enters, leaves)
        held = np.concatenate([held[enters], held[leaves]])
        held[: enters.sum(), term] = True
        ranks = np.concatenate([ranks[enters] + gains[depth], ranks[leaves]])
    return float(logsumexp([*settled, logsumexp(log_weight(nodes.deviances, ranks))]))


def _bounds(
    log_weight: LogWeight, deviances: np.ndarray, ranks: np.ndarray, gains: np.ndarray
) -> np.ndarray:
    """For each node, a bound on the log of the weight below it."""
    ways = np.ones(1)  # ways[k]: how many subsets of the open terms are sure to add k to the rank
    for gain in gains:
        ways = np.pad(ways, (0, gain)) + np.pad(ways, (gain, 0))
    added = np.flatnonzero(ways)
    weights = log_weight(deviances[:, None], ranks[:, None] + added)
    return logsumexp(weights + np.log(ways[added]), axis=1)


def _rank_gains(problem: Problem, order: Sequence[int]) -> np.ndarray:
    """The rank that each term adds to all before it: the least that it adds to some of them."""
    if problem.triangle.independent:
        return np.diff(problem.terms.starts)[list(order)]
    kept = problem.triangle.solve(columns := _columns(problem, order)).kept
    return np.bincount(problem.terms.owner[columns[kept]], minlength=len(order))[list(order)]


def _columns(problem: Problem, order: Sequence[int]) -> np.ndarray:
    starts = problem.terms.starts
    return np.array([c for term in order for c in range(starts[term], starts[term + 1])], int)


class _Triangles:
    """Least squares: for each node, the triangle of its open columns and y, given its terms.

    A redundant column is rotated like any other, which can only understate a deviance.
    """

    def __init__(self, problem: Problem, order: Sequence[int]) -> None:
        columns = np.append(_columns(problem, order), -1)
        self.stack = qr_upper(problem.triangle.matrix[:, columns])[:, :, None]
        self.widths, self.floor = np.diff(problem.terms.starts), problem.triangle.residual_floor
        self.cells = _ROTATED_CELLS / len(columns)

    @property
    def deviances(self) -> np.ndarray:
        return np.maximum(self.stack[-1, -1] ** 2, self.floor)

    def room(self) -> int:
        return max(int(self.cells / max(len(self.stack), 6) ** 2), 1)

    def keep(self, nodes: np.ndarray) -> None:
        self.stack = self.stack.take(nodes, axis=2)

    def split(self, term: int, held: np.ndarray, enters: np.ndarray, leaves: np.ndarray) -> None:
        width = self.widths[term]
        without = self.stack.compress(leaves, axis=2)
        for _ in range(width):
            without = _first_column_dropped(without)
        within = self.stack[width:, width:].compress(enters, axis=2)
        self.stack = np.concatenate([within, without], axis=2)


def _first_column_dropped(stack: np.ndarray) -> np.ndarray:
    """Givens rotations restore every triangle of the stack, in place."""
    stack = stack[:, 1:]
    for row in range(stack.shape[1]):
        upper, lower = stack[row, row:], stack[row + 1, row:]
        angle = np.arctan2(lower[0], upper[0])
        cosine, sine = np.cos(angle), np.sin(angle)
        upper[:], lower[:] = cosine * upper + sine * lower, cosine * lower - sine * upper
    return stack[:-1]


class _Refits:
    """Any family: each node's largest model is fitted."""

    def __init__(self, problem: Problem, order: Sequence[int]) -> None:
        self.problem, self.open = problem, np.ones(len(order), bool)
        self.deviances = np.array([self._deviance(self.open)])

    def room(self) -> int:
        refits = _REFIT_WORK / (self.problem.n * (len(self.problem.terms.owner) + 1) ** 2)
        return max(int(min(refits, _MOST_REFITS) / len(self.open)), 1)

    def keep(self, nodes: np.ndarray) -> None:
        self.deviances = self.deviances[nodes]

    def split(self, term: int, held: np.ndarray, enters: np.ndarray, leaves: np.ndarray) -> None:
        self.open[term] = False
        without = [self._deviance(node | self.open) for node in held[leaves]]
        self.deviances = np.concatenate([self.deviances[enters], without])

    def _deviance(self, largest: np.ndarray) -> float:
        return self.problem.score(tuple(np.flatnonzero(largest).tolist()))[0]
