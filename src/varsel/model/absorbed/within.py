"""A sample's columns with the absorbed factors swept out of them."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from varsel.errors import InputError
from varsel.linalg import Triangle
from varsel.linalg.rank import settle
from varsel.model.absorbed.factors import WORTH_THREADS, Factors
from varsel.parallel import ordered_map
from varsel.sample import Sample
from varsel.terms import Terms

_BLOCK = 2**14  # rows, which are turned into columns within the cache
_NOISE = 1e-10
"""The share of a column's spread that sweeping may leave of it where the factors explain it all."""


class Within(NamedTuple):
    values: np.ndarray
    """A row for each design column and then the response: its residual from the factors."""
    means: np.ndarray
    effects: np.ndarray
    """A row for each of those too. Its effects at a row, its mean and its residual add up to it."""

    @classmethod
    def of(cls, x: np.ndarray, y: np.ndarray, factors: Factors, weights: np.ndarray | None) -> Self:
        values = np.empty((x.shape[1] + 1, len(y)))
        # Measuring from the first row is exact for a column like 1e9 plus noise.
        first = np.append(x[0], y[0])

        def copy(start: int) -> None:
            rows = slice(start, start + _BLOCK)
            np.subtract(x[rows].T, first[:-1, None], out=values[:-1, rows])

        threads = None if len(y) >= WORTH_THREADS else 1
        list(ordered_map(copy, range(0, len(y), _BLOCK), threads=threads))
        values[-1] = y - y[0]
        shares = np.full(len(y), 1 / len(y)) if weights is None else weights / weights.sum()
        excess = np.einsum("ij,j->i", values, shares)
        values -= excess[:, None]
        return cls(values, first + excess, factors.sweep(values, weights))

    def triangle(self, factors: Factors, weights: np.ndarray | None) -> Triangle:
        """Of the residuals, where what is only the rounding of the sweep counts for nothing."""
        values = self.values
        triangle = Triangle.of(Sample(values[:-1].T, values[-1], weights), settle=False)
        between = np.sqrt(
            np.einsum("ij,ij,j->i", self.effects, self.effects, factors.sums(weights))
        )
        stored = 1e-14 * abs(self.means) * triangle.weight_sum**0.5
        noise = np.maximum(_NOISE * np.hypot(between, triangle.norms), stored)
        explained = triangle.norms <= noise
        values[explained] = 0
        matrix = triangle.matrix * ~explained
        if not triangle.wide:
            matrix = settle(matrix, noise[:-1])
        centred = replace(triangle, matrix=matrix, origin=self.means, excess=0 * self.means)
        return Triangle.merge([centred])


def factors_of(sample: Sample) -> Factors:
    assert sample.absorbed is not None and sample.intercept
    factors = Factors(sample.absorbed)
    if factors.rank >= len(sample):
        raise InputError(
            f"The levels of `absorb` fit all {len(sample):,} rows exactly, and leave nothing to "
            "explain. Absorb a factor whose levels have several rows."
        )
    return factors


def absorbed_facts(factors: Factors, triangle: Triangle, terms: Terms) -> dict[str, int]:
    """What absorbing changes in a baseline."""
    columns = np.count_nonzero((triangle.norms[:-1] > 0) & ~terms.spare)
    return {"extra": factors.rank - 1, "columns": int(columns)}


def absorbed_notes(factors: Factors, triangle: Triangle, terms: Terms) -> list[str]:
    levels = " and ".join(f"{count:,}" for count in factors.counts)
    notes = [f"Absorbed effects of {levels} levels use {factors.rank - 1:,} degrees of freedom."]
    varying = np.bincount(terms.owner, triangle.norms[:-1] > 0, len(terms))
    if names := terms.names_of(np.flatnonzero(varying == 0)):
        listed = ", ".join(names[:10]) + f" and {len(names) - 10:,} more" * (len(names) > 10)
        notes.append(f"Set aside, because the absorbed effects explain them fully: {listed}.")
    return notes
