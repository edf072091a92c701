"""The largest |t| among the coefficients of all submodels, from which simultaneous intervals come.

With d independent columns, each t is √(d F) times the cosine between a uniformly random direction
and that coefficient's own. Scheffé bounds the largest cosine by 1. PoSI simulates it, and since F
is then integrated exactly, few draws are needed.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.optimize import brentq
from scipy.special import chdtrc, fdtrc
from threadpoolctl import ThreadpoolController

from varsel.linalg import Triangle
from varsel.linalg.rank import RANK_TOLERANCE
from varsel.model.problem import Problem
from varsel.parallel import ordered_map
from varsel.show.progress import progress

_DRAWS = 2000
_MODELS_AT_ONCE = 512
_POOLS = ThreadpoolController()


@dataclass(frozen=True, eq=False)
class LargestT:
    """Its distribution. `df` is infinite where the variance is known."""

    dimension: int
    df: float
    cosines: np.ndarray

    def tail(self, t: np.ndarray | float) -> np.ndarray:
        """The chance that it exceeds each t."""
        squared = np.divide.outer(t, self.cosines) ** 2
        if math.isinf(self.df):
            return chdtrc(self.dimension, squared).mean(axis=-1)
        return fdtrc(self.dimension, self.df, squared / self.dimension).mean(axis=-1)

    def quantile(self, level: float) -> float:
        high = 1.0
        while self.tail(high) > 1 - level:
            high *= 2
        return brentq(lambda t: self.tail(t) - (1 - level), 0, high)


def coefficient_count(problem: Problem, max_size: int) -> int:
    """How many coefficients the submodels have in all."""
    free = len(problem.terms) - len(problem.forced)
    forced = len(problem.terms.columns(problem.forced))
    sizes = range(min(free, max_size - len(problem.forced)) + 1)
    holding_one = sum(math.comb(free - 1, size - 1) for size in sizes[1:])
    models = sum(math.comb(free, size) for size in sizes)
    return forced * models + (len(problem.terms.owner) - forced) * holding_one


def largest_cosines(
    problem: Problem, triangle: Triangle, max_size: int, seed: int, threads: int | None
) -> np.ndarray:
    """For random directions in the span of the triangle's columns, over all submodels."""
    columns = triangle.matrix[:, :-1] / np.where(triangle.norms[:-1] > 0, triangle.norms[:-1], 1)
    basis = np.linalg.qr(columns[:, triangle.solve(np.arange(columns.shape[1])).kept]).Q
    columns = np.pad(basis.T @ columns, ((0, columns.shape[1] - basis.shape[1]), (0, 0)))
    draws = np.random.default_rng(seed).normal(size=(basis.shape[1], _DRAWS))
    draws = (draws / np.linalg.norm(draws, axis=0)).astype(np.float32)

    def largest_in(models: np.ndarray) -> tuple[np.ndarray, int]:
        directions = _directions(columns, models)[:, : len(draws)].astype(np.float32)
        parts = np.array_split(directions, len(directions) // 128 + 1)  # each stays in cache
        return np.max([_largest(part @ draws) for part in parts], axis=0), models.size

    largest, done = np.zeros(_DRAWS), 0
    total = coefficient_count(problem, max_size)
    with _POOLS.limit(limits=1, user_api="blas"), progress("PoSI constant", total) as bar:
        for cosines, count in ordered_map(largest_in, _batches(problem, max_size), threads=threads):
            largest = np.maximum(largest, cosines)
            bar.update(done := done + count)
    # The means of ten neighbours describe the distribution as well, at a tenth of the cost.
    return np.sort(np.minimum(largest, 1)).reshape(-1, 10).mean(axis=1)


def _largest(cosines: np.ndarray) -> np.ndarray:
    return np.abs(cosines, out=cosines).max(axis=0, initial=0)


def _batches(problem: Problem, max_size: int) -> Iterator[np.ndarray]:
    """The columns of each submodel, in arrays of models of equal width."""
    terms, forced = problem.terms, problem.forced
    own = [list(range(*terms.starts[term : term + 2])) for term in range(len(terms))]
    free = [term for term in range(len(terms)) if term not in forced]
    waiting: defaultdict[int, list[list[int]]] = defaultdict(list)
    for size in range(min(len(free), max_size - len(forced)) + 1):
        for subset in combinations(free, size):
            columns = [column for term in sorted(subset + forced) for column in own[term]]
            waiting[len(columns)].append(columns)
            if len(waiting[len(columns)]) == _MODELS_AT_ONCE:
                yield np.array(waiting.pop(len(columns)))
    yield from (np.array(models) for width, models in waiting.items() if width)


def _directions(columns: np.ndarray, models: np.ndarray) -> np.ndarray:
    """A unit row for each coefficient: its column, adjusted for the others in its model."""
    found = [np.empty((0, len(columns)))]
    while models.size:
        q, r = np.linalg.qr(columns.T[models].mT)
        redundant = np.abs(r.diagonal(axis1=1, axis2=2)) <= RANK_TOLERANCE
        again = redundant.any(axis=1)
        found.append(np.linalg.solve(r[~again], q[~again].mT).reshape(-1, len(columns)))
        # As in a fit, a model does without its first redundant column.
        stays = np.arange(models.shape[1]) != redundant[again].argmax(axis=1)[:, None]
        models = models[again][stays].reshape(again.sum(), models.shape[1] - 1)
    directions = np.concatenate(found)
    return directions / np.linalg.norm(directions, axis=1, keepdims=True)
