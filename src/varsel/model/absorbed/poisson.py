"""Poisson regression with absorbed factors. Each Newton step sweeps them out with new weights."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import scipy

from varsel.criteria import Baseline
from varsel.estimate import Estimate
from varsel.linalg.dense import inverse, qr_upper
from varsel.model.absorbed.factors import Factors
from varsel.model.absorbed.within import Within, absorbed_facts, absorbed_notes, factors_of
from varsel.model.glm.family import Poisson, overdispersed, overdispersion_notes
from varsel.model.problem import Problem
from varsel.sample import Sample
from varsel.terms import Subset, Terms

_NEVER = -200.0
"""The effect of a level whose counts are all zero. It stands for minus infinity."""
_ITERATIONS = 100
_SEPARATED = (
    "Some counts of zero can be predicted perfectly, so there is no finite estimate, and the "
    "largest coefficients and their standard errors mean nothing. Leave out the term or the rows."
)


class _Maximum(NamedTuple):
    slopes: np.ndarray
    effects: np.ndarray
    eta: np.ndarray
    deviance: float
    finite: bool


def _prior(sample: Sample) -> np.ndarray:
    return np.ones(len(sample)) if sample.weights is None else sample.weights


def _deviances(eta: np.ndarray, sample: Sample) -> np.ndarray:
    y = sample.y
    with np.errstate(over="ignore"):
        return 2 * _prior(sample) * (scipy.special.xlogy(y, y) - y * eta - y + np.exp(eta))


def _informative(sample: Sample, factors: Factors) -> np.ndarray:
    """The rows that are in no level whose counts are all zero."""
    return factors.at(1.0 * (factors.sums(sample.y) == 0)) == 0


def _maximise(sample: Sample, factors: Factors, x: np.ndarray, offset: np.ndarray) -> _Maximum:
    """Newton's method with step halving, for centred columns that the factors do not explain."""
    y, prior = sample.y, _prior(sample) * _informative(sample, factors)
    counts, slopes = factors.sums(prior * y), np.zeros(x.shape[1])
    effects = np.where(counts > 0, 0.0, _NEVER)
    effects[: factors.starts[1]] -= offset.max()
    for level in factors.levels:  # each factor in turn matches its levels' totals
        expected = np.bincount(level, prior * np.exp(offset + factors.at(effects)), len(counts))
        effects[expected > 0] += np.log(counts[expected > 0] / expected[expected > 0])
    eta = offset + factors.at(effects)
    deviance, before = _deviances(eta, sample).sum(), np.inf
    for _ in range(_ITERATIONS):
        mean = np.maximum(np.exp(eta), 1e-100)
        weights = prior * mean
        # The gradient is small near the maximum, and so then is the error of the sweep.
        within = Within.of(x, y / mean - 1, factors, weights)
        upper = qr_upper((within.values * np.sqrt(weights)).T)
        step = inverse(upper[:-1, :-1]) @ upper[:-1, -1]
        shift = (within.effects[-1] - step @ within.effects[:-1]) * (counts > 0)
        shift[: factors.starts[1]] += within.means[-1] - step @ within.means[:-1]
        move = (x @ step + factors.at(shift)) * (prior > 0)
        gain, scale, length = weights @ move**2, deviance + 1e-3 * (prior @ y) + 0.01, 1.0
        if gain < 1e-11 * scale and move.min() < -0.5:  # some means only ever fall
            break
        while (
            not (reached := _deviances(eta + length * move, sample).sum())
            <= deviance + 1e-11 * scale
        ):
            if (length := length / 2) < 1e-20:
                return _Maximum(slopes, effects, eta, deviance, False)
        slopes, effects = slopes + length * step, effects + length * shift
        eta, deviance = eta + length * move, reached
        if gain < 1e-13 * scale or before / 2 < gain < 1e-11 * scale:
            return _Maximum(slopes, effects, eta, max(deviance, 0.0), True)
        before = gain
    return _Maximum(slopes, effects, eta, max(deviance, 0.0), False)


@dataclass(frozen=True, eq=False, kw_only=True)
class AbsorbedPoissonProblem(Problem):
    """Its triangle is of the swept columns, on the rows that say anything about the slopes."""

    sample: Sample = field()
    family: Poisson = field()
    factors: Factors

    @classmethod
    def of(cls, sample: Sample, terms: Terms, **settings: Any) -> Self:
        settings["family"].check(sample)
        factors = factors_of(sample)
        informative = _informative(sample, factors)
        within = Within.of(sample.x, sample.y, factors, 1.0 * informative)
        within.values[:, ~informative] = 0
        triangle = within.triangle(factors, None)
        return cls(terms=terms, sample=sample, triangle=triangle, factors=factors, **settings)

    @cached_property
    def baseline(self) -> Baseline:
        sample, family = self.sample, self.family
        base = self.baseline_with(
            null_deviance=self.score(())[0],
            loglik_constant=float(family.saturated(sample.y, _prior(sample), np.ones(self.n))),
            discrete=True,
            counts=True,
            **absorbed_facts(self.factors, self.triangle, self.terms),
        )
        if variance := self.variance or family.dispersion:
            return replace(base, variance=variance, quasi=variance != 1)
        if (spare := self._spare - len(self._all)) <= 0:
            return replace(base, quasi=family.quasi)
        variance = max(self._pearson(self._full.eta) / spare, 1e-12)
        return replace(
            base, variance=variance, quasi=family.quasi or overdispersed(variance, spare)
        )

    @property
    def settings(self) -> dict[str, Any]:
        """Counts that are overdispersed on all the rows count as such on any part of them."""
        return super().settings | {"family": replace(self.family, quasi=self.baseline.quasi)}

    def score(self, subset: Subset) -> tuple[float, int]:
        columns = self._independent(subset)
        return float(self._maximum(columns).deviance), len(columns) + 1

    def reliable(self, subset: Subset) -> bool:
        return self._maximum(self._independent(subset)).finite

    def estimate(self, subset: Subset, firth: bool = False) -> Estimate:
        columns, factors, family = self._independent(subset), self.factors, self.family
        slopes, effects, eta, deviance, finite = self._maximum(columns)
        weights = self.working(eta, self.sample)[0]
        within = Within.of(self.sample.x[:, columns], eta, factors, weights)
        centre, root = within.means[:-1], np.zeros((len(columns) + 1,) * 2)
        root[0, 0] = weights.sum() ** -0.5
        root[1:, 1:] = inverse(qr_upper((within.values[:-1] * np.sqrt(weights)).T))
        # The intercept takes each factor's mean effect.
        shares, parts = factors.split(factors.sums(weights) / weights.sum()), factors.split(effects)
        levels = [share @ part for share, part in zip(shares, parts, strict=True)]
        level = sum(levels) + (centre - self.triangle.means[columns]) @ slopes
        pearson, spare = self._pearson(eta), self._spare - len(columns)
        dispersion = pearson / spare if spare > 0 else math.nan
        estimated = self.baseline.quasi and not family.dispersion
        return Estimate(
            columns=columns,
            intercept=True,
            centre=centre,
            centred_coefficients=np.append(level, slopes),
            information_root=root,
            deviance=float(deviance),
            dispersion=dispersion if estimated else family.dispersion or 1.0,
            df=max(spare, 0) if estimated else math.inf,
            effects=tuple(part - mean for part, mean in zip(parts, levels, strict=True)),
            statistics={"pearson": pearson, "dispersion": dispersion},
            trouble=None if finite else _SEPARATED,
            notes=self._notes,
        )

    def with_effects(self, estimate: Estimate) -> Estimate:
        eta = estimate.linear_predictor(self.sample.x, self.sample.offset)
        effects = _maximise(self.sample, self.factors, self.sample.x[:, :0], eta).effects
        return replace(estimate, effects=tuple(self.factors.split(effects)))

    def deviances(self, eta: np.ndarray, sample: Sample) -> np.ndarray:
        """The effects are fitted to these rows, since other rows may have other levels."""
        assert sample.absorbed is not None
        if not sample.y.any():
            return np.zeros(len(sample))
        return _deviances(
            _maximise(sample, Factors(sample.absorbed), sample.x[:, :0], eta).eta, sample
        )

    def working(self, eta: np.ndarray, sample: Sample) -> tuple[np.ndarray, np.ndarray]:
        mean = np.maximum(np.exp(eta), 1e-100)
        return _prior(sample) * mean, (sample.y - mean) * np.sqrt(_prior(sample) / mean)

    def linearised(self, estimate: Estimate) -> tuple[np.ndarray, np.ndarray]:
        sample = self.sample
        weights, residuals = self.working(estimate.at(sample), sample)
        return self._design(sample.x[:, estimate.columns], weights), residuals

    def leverages(self, estimate: Estimate, sample: Sample) -> np.ndarray:
        weights = self.working(estimate.at(sample), sample)[0]
        design = self._design(self.sample.x[:, estimate.columns], weights)
        own = design[:, 1:] @ estimate.information_root[1:]
        return np.einsum("ij,ij->i", own, own) + self.factors.leverages(weights)

    def _design(self, x: np.ndarray, weights: np.ndarray) -> np.ndarray:
        swept = Within.of(x, weights, self.factors, weights).values[:-1]
        return (np.vstack([np.ones(self.n), swept]) * np.sqrt(weights)).T

    def _independent(self, subset: Subset) -> np.ndarray:
        columns = self.terms.columns(subset)
        return columns[self.triangle.solve(columns).kept]

    def _maximum(self, columns: np.ndarray) -> _Maximum:
        return self._full if np.array_equal(columns, self._all) else self._fit(columns)

    def _fit(self, columns: np.ndarray) -> _Maximum:
        sample = self.sample
        offset = np.zeros(self.n) if sample.offset is None else sample.offset
        x = sample.x[:, columns] - self.triangle.means[columns]
        return _maximise(sample, self.factors, x, offset)

    @cached_property
    def _all(self) -> np.ndarray:
        return self._independent(tuple(range(len(self.terms))))

    @cached_property
    def _full(self) -> _Maximum:
        return self._fit(self._all)

    def _pearson(self, eta: np.ndarray) -> float:
        return float(np.sum(self.working(eta, self.sample)[1] ** 2))

    @cached_property
    def _spare(self) -> int:
        """The degrees of freedom that the effects leave for measuring the dispersion."""
        codes = self.factors.codes[_informative(self.sample, self.factors)]
        return len(codes) - Factors(codes).rank

    @cached_property
    def _notes(self) -> tuple[str, ...]:
        notes = absorbed_notes(self.factors, self.triangle, self.terms)
        if idle := self.n - np.count_nonzero(_informative(self.sample, self.factors)):
            notes.append(
                f"{idle:,} rows are in levels whose counts are all zero. They are fitted exactly, "
                "and say nothing about the coefficients."
            )
        return (*notes, *overdispersion_notes(self.family, self.baseline))
