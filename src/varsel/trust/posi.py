"""The largest |t| among the coefficients of all submodels, from which simultaneous intervals come.

With d independent columns, each t is √(d F) times the cosine between a uniformly random direction
and that coefficient's own. Scheffé bounds the largest cosine by 1. PoSI simulates it, and since F
is then integrated exactly, few draws are needed. For each draw, the submodel with the largest
cosine is found by local search, so the work grows as a power of d and not as 2^d.
"""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
import scipy

from varsel.compiled import kernel, step
from varsel.parallel import ordered_map
from varsel.show.progress import progress

MOST_COLUMNS = 150

_REDUNDANT = 1e-9  # of a column's squared length
_WORK = 1.5e9  # multiplications for one distribution, roughly
_FEWEST_DRAWS, _MOST_DRAWS, _BATCH = 300, 3000, 50
_TARGETS = 8  # the coefficients of each draw that are followed to their best submodel


@dataclass(frozen=True, eq=False)
class LargestT:
    """The distribution of the largest |t|. `df` is infinite where the variance is known."""

    dimension: int
    df: float
    cosines: np.ndarray

    def tail(self, t: np.ndarray | float) -> np.ndarray:
        """The chance that it exceeds each t, which is never less than for a single t."""
        squared = np.divide.outer(t, self.cosines) ** 2
        if math.isinf(self.df):
            chances = scipy.special.chdtrc(self.dimension, squared)
        else:
            chances = scipy.special.fdtrc(self.dimension, self.df, squared / self.dimension)
        return np.maximum(chances.mean(axis=-1), 2 * scipy.special.stdtr(self.df, -np.abs(t)))

    def quantile(self, level: float) -> float:
        high = 1.0
        while self.tail(high) > 1 - level:
            high *= 2
        return scipy.optimize.brentq(lambda t: self.tail(t) - (1 - level), 0, high)


@dataclass(frozen=True, eq=False)
class Submodels:
    """Columns that may enter a model, in coordinates where the information is the identity."""

    columns: np.ndarray
    noise: np.ndarray
    """A square root of the covariance of the full model's estimate, in those coordinates."""
    owner: np.ndarray
    """The term of each column, counted from 0."""
    room: int
    """The most terms that a model can hold."""
    df: float

    def scheffe(self) -> LargestT:
        return LargestT(max(len(self._spread()[1]), 1), self.df, np.ones(1))

    def posi(
        self, seed: int, threads: int | None, last: bool = False, share: float = 1
    ) -> LargestT:
        """Over every coefficient or, if `last`, that of the last column alone.

        `share` is its part of the usual work.
        """
        unit, spread = self._spread()
        width, starts = unit.shape[1], 2 if unit.shape[1] > 12 else 4
        if not len(spread):
            return self.scheffe()
        each = starts * (1 if last else min(_TARGETS, width)) * (width + 4) ** 3
        count = int(np.clip(share * _WORK / each, _FEWEST_DRAWS, _MOST_DRAWS)) // _BATCH * _BATCH
        random = np.random.default_rng(seed)
        draws = random.normal(size=(count, len(spread)))
        scores = (draws / np.linalg.norm(draws, axis=1, keepdims=True)) @ spread
        # The first start is the empty model, and the others hold a random share of the columns.
        held = random.random((count, starts, width)) < np.linspace(0, 0.9, starts)[:, None]
        products = np.stack([unit.T @ unit, spread.T @ spread])
        run = partial(self._largest, products, last)
        batches = zip(*(np.split(part, count // _BATCH) for part in (scores, held)), strict=True)
        cosines = []
        with progress("PoSI constant", count // _BATCH) as bar:
            for batch in ordered_map(run, batches, threads=threads):
                cosines.append(batch)
                bar.update(len(cosines))
        # The means of five neighbours describe the distribution as well, at a fifth of the cost.
        ordered = np.sort(np.clip(np.concatenate(cosines), 1e-9, 1))
        return LargestT(len(spread), self.df, ordered.reshape(-1, 5).mean(axis=1))

    def _spread(self) -> tuple[np.ndarray, np.ndarray]:
        """The columns at length 1, and the noise in their scores as independent components."""
        lengths = np.linalg.norm(self.columns, axis=0)
        unit = self.columns / np.where(lengths > _REDUNDANT, lengths, np.inf)
        _, sizes, axes = np.linalg.svd(self.noise.T @ unit, full_matrices=False)
        return unit, (sizes[:, None] * axes)[sizes > 1e-7 * sizes.max(initial=0)]

    def _largest(self, products: np.ndarray, last: bool, batch: tuple) -> np.ndarray:
        scores, held = batch
        width, cosines = len(self.owner), np.empty(len(scores))
        memory = np.empty((2, width, width)), np.empty((3, width)), np.empty((3, width), np.int64)
        owner = np.ascontiguousarray(self.owner, np.int64)
        _climb_all(products, scores, held, owner, self.room, last, *memory, cosines)
        return cosines


@kernel
def _climb_all(
    products: np.ndarray, scores: np.ndarray, held: np.ndarray, owner: np.ndarray, room: int,
    last: bool, swept: np.ndarray, vectors: np.ndarray, marks: np.ndarray, cosines: np.ndarray,
) -> None:  # fmt: skip
    """For each draw, follow the most promising coefficients from each start."""
    width, score, inside, terms, tried = len(owner), vectors[0], marks[0], marks[1], marks[2]
    for draw in range(len(scores)):
        best = 0.0
        for start in range(held.shape[1]):
            for j in range(width):
                tried[j] = last and j < width - 1
            for _ in range(1 if last else min(_TARGETS, width)):
                size = 0
                for i in range(width):
                    score[i], inside[i], terms[i] = scores[draw, i], 0, 0
                    for j in range(width):
                        swept[0, i, j], swept[1, i, j] = products[0, i, j], products[1, i, j]
                for k in range(width - last):
                    fits = terms[owner[k]] > 0 or size < room - 1
                    if held[draw, start, k] and fits and swept[0, k, k] > _REDUNDANT:
                        size += _toggle(swept, vectors, marks, owner, k)
                target, strongest = -1, -1.0
                for j in range(width):
                    usable = not tried[j] and (inside[j] or swept[0, j, j] > _REDUNDANT)
                    if usable and score[j] ** 2 > strongest * swept[1, j, j]:
                        target, strongest = j, score[j] ** 2 / swept[1, j, j]
                if target < 0:
                    break
                tried[target] = 1
                if inside[target]:
                    size += _toggle(swept, vectors, marks, owner, target)
                size += terms[owner[target]] == 0
                terms[owner[target]] += 1
                best = max(best, _climb(swept, vectors, marks, owner, room - size, target))
        cosines[draw] = np.sqrt(best)


@step
def _climb(
    swept: np.ndarray, vectors: np.ndarray, marks: np.ndarray, owner: np.ndarray, room: int, j: int
) -> float:
    """Add or drop the column that most raises column j's squared cosine, until none does."""
    gram, noise, score, inside, terms = swept[0], swept[1], vectors[0], marks[0], marks[1]
    best = score[j] ** 2 / noise[j, j] if noise[j, j] > 0 else 0.0
    for _ in range(2 * len(owner)):
        move = -1
        for k in range(len(owner)):
            slope = gram[j, k] / gram[k, k]
            enters = gram[k, k] > _REDUNDANT and (room > 0 or terms[owner[k]] > 0)
            if k != j and (inside[k] or enters) and gram[j, j] - slope * gram[j, k] > _REDUNDANT:
                variance = noise[j, j] - slope * (2 * noise[j, k] - slope * noise[k, k])
                moved = (score[j] - slope * score[k]) ** 2
                if variance > _REDUNDANT * noise[j, j] and moved > best * variance * (1 + 1e-4):
                    move, best = k, moved / variance
        if move < 0:
            break
        room -= _toggle(swept, vectors, marks, owner, move)
    return best


@step
def _toggle(
    swept: np.ndarray, vectors: np.ndarray, marks: np.ndarray, owner: np.ndarray, k: int
) -> int:
    """Sweep column k in or out, and return the change in the number of terms.

    Every other column becomes its residual, or goes back to what it was. The scores and their
    covariance follow.
    """
    gram, noise, score, slopes, shift = swept[0], swept[1], vectors[0], vectors[1], vectors[2]
    width, pivot, own, variance = len(owner), gram[k, k], score[k], noise[k, k]
    for i in range(width):
        slopes[i] = (gram[k, i] - (i == k)) / pivot
        shift[i] = noise[k, i] - slopes[i] * variance / 2
    for i in range(width):
        score[i] -= slopes[i] * own
        for j in range(width):
            gram[i, j] -= slopes[i] * pivot * slopes[j]
            noise[i, j] -= slopes[i] * shift[j] + shift[i] * slopes[j]
    gram[k, k] = -1 / pivot
    change = 1 - 2 * marks[0, k]
    marks[0, k] += change
    marks[1, owner[k]] += change
    return change * (marks[1, owner[k]] == marks[0, k])
