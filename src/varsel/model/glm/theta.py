"""The negative binomial in which each model has its own theta.

docs/derivations/likelihood.md derives the knots.
"""

import bisect
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import scipy

from varsel.criteria import Baseline
from varsel.estimate import Estimate
from varsel.model.glm import nuisance
from varsel.model.glm.newton import Fitted, solve
from varsel.model.glm.problem import GeneralisedProblem
from varsel.sample import Sample
from varsel.terms import Subset, Terms

SMALLEST_THETA, LARGEST_THETA = 1e-6, 1e8
"""The range of theta. The largest stands for infinity, where the family is the Poisson."""

_ROUNDS = 100
_STRIDES = np.geomspace(1e-4, 40, 64)
"""The steps in log theta that are tried between knots."""


class Profiled(NamedTuple):
    """A model at its best theta."""

    fitted: Fitted
    theta: float
    loss: float


class Knot(NamedTuple):
    """No model's loss is below the least, over the knots, of its deviance at theta plus `floor`."""

    theta: float
    floor: float


@dataclass(frozen=True, eq=False, kw_only=True)
class FreeThetaProblem(GeneralisedProblem):
    """Deviances at different thetas do not compare, so this scores a loss in their place.

    The loss is twice the log-likelihood that a model falls short of the saturated Poisson model.
    `family` has the full model's theta, where fits start and penalised paths stay.
    """

    @classmethod
    def of(cls, sample: Sample, terms: Terms, **settings: Any) -> Self:
        family, near = settings.pop("family"), settings.get("near")
        family = replace(family, theta=near.statistics["theta"] if near else 1.0)
        rough = super().of(sample, terms, family=family, **settings)
        subset: Subset = tuple(range(len(terms)))
        if rough.crowded:
            columns = nuisance.sparse_fit(rough.data, rough.family, terms, rough.null).columns
            subset = tuple(np.unique(terms.owner[columns[sample.intercept :]]).tolist())
        theta = rough.profile(subset).theta
        return cls(**rough.fields_at(theta, rough.floor(theta)))

    @property
    def settings(self) -> dict[str, Any]:
        return super().settings | {"family": replace(self.family, theta=None)}

    @cached_property
    def baseline(self) -> Baseline:
        counts, weights = self._counts
        perfect = scipy.special.xlogy(counts, counts) - counts - scipy.special.gammaln(counts + 1)
        null, constant = self.profile(()).loss, float(weights @ perfect)
        facts = {"null_deviance": null, "loglik_constant": constant}
        return self.baseline_with(**facts, discrete=True, nuisance=1)

    def score(self, subset: Subset) -> tuple[float, int]:
        fitted, _, loss = self.profile(subset)
        return loss, fitted.rank

    def reliable(self, subset: Subset) -> bool:
        fitted, theta, _ = self.profile(subset)
        return self.at(theta).trouble(fitted) is None

    def estimate(self, subset: Subset, firth: bool = False) -> Estimate:
        theta = self.profile(subset).theta
        fixed = self.at(theta)
        estimate = fixed.estimate(subset, firth)
        residual = {"deviance": estimate.deviance, "null_deviance": fixed.null.deviance}
        note = f"The shape θ is {theta:.4g} in this model."
        if theta == LARGEST_THETA:
            note = "The counts are not overdispersed, so this is in effect a Poisson model."
        note += " Tables of models measure each deviance from the saturated Poisson model."
        return replace(
            estimate,
            deviance=estimate.deviance + self.floor(theta),
            statistics={**estimate.statistics, **residual},
            notes=(*estimate.notes, note),
        )

    def given(self, estimate: Estimate) -> GeneralisedProblem:
        return self.at(estimate.statistics.get("theta", self.data.theta))

    def linearised(self, estimate: Estimate) -> tuple[np.ndarray, np.ndarray]:
        return self.given(estimate).linearised(estimate)

    def deviances(self, eta: np.ndarray, sample: Sample) -> np.ndarray:
        return super().deviances(eta, sample) + _row_floors(sample, self.data.theta)

    def deviance_of(self, estimate: Estimate, sample: Sample) -> float:
        fixed = self.given(estimate)
        return fixed.deviance_of(estimate, sample) + _row_floors(sample, fixed.data.theta).sum()

    def at(self, theta: float, floor: float = 0.0) -> GeneralisedProblem:
        """The problem with theta fixed, and with `floor` added to the deviance of every fit."""
        return GeneralisedProblem(**self.fields_at(theta, floor))

    def fields_at(self, theta: float, floor: float) -> dict[str, Any]:
        family = replace(self.family, theta=theta)
        data = self.data.under(family)
        data = data._replace(least_loss=data.least_loss - floor / (2 * self.weights.sum()))
        rows = {"terms": self.terms, "triangle": self.triangle, "sample": self.sample}
        return self.settings | rows | {"family": family, "data": data, "near": self.near}

    def profile(self, subset: Subset, near: Profiled | None = None) -> Profiled:
        """Fit the coefficients and theta in turn. They are nearly orthogonal, so this is quick."""
        fitted = near.fitted if near else self.null._replace(coefficients=self.start)
        better = near.theta if near else self.data.theta
        for _ in range(_ROUNDS):
            theta, data = better, self.data.under(replace(self.family, theta=better))
            fitted = solve(data, subset, fitted.coefficients, self.null.deviance + fitted.deviance)
            better = self._best_theta(self.family.mean(fitted.eta), theta)
            if abs(np.log(better / theta)) < 1e-8:
                break
        return Profiled(fitted, theta, fitted.deviance + self.floor(theta))

    def floor(self, theta: float) -> float:
        """The loss of a perfect fit at this theta. It is convex, and falls to zero."""
        counts, weights = self._counts
        return float(weights @ _floors(counts, theta))

    def knots(self, low: Profiled, high: Profiled) -> list[Knot]:
        """The corners of a line of tangents under `floor`, without those where no model can be.

        The line stays within 1 of the curve between these two models' thetas. Outside them it may
        sag by half of what those models lose there.
        """

        below, above = self._rise(low), self._rise(high)

        def sag(theta: float) -> float:
            rise = below(theta) if theta < low.theta else above(theta) if theta > high.theta else 0
            return 1 + max(rise, 0) / 2

        knots = [*self._corners(low.theta, -1, sag), *self._corners(low.theta, 1, sag)]
        return sorted(knot for knot in knots if knot.floor <= self.baseline.null_deviance)

    def _corners(self, touch: float, way: int, sag: Callable[[float], float]) -> Iterator[Knot]:
        """Walk from a point of tangency to one end of theta's range."""
        least, line = self.floor(LARGEST_THETA), self._tangent(touch)
        while True:
            theta = _furthest(touch, way, lambda t: max(self.floor(t) - sag(t), 0) <= line(t))  # noqa: B023
            floor = line(theta)
            # The deviance rises with theta, so a level last piece needs no knot at its far end.
            if way > 0 and self.floor(theta) - least <= sag(theta):
                yield Knot(theta, min(floor, least))
                return
            if theta == SMALLEST_THETA:
                yield Knot(theta, floor)
                return
            touch = _furthest(theta, way, lambda t: self._tangent(t)(theta) >= floor)  # noqa: B023
            line = self._tangent(touch)
            yield Knot(theta, min(floor, line(theta)))

    def _tangent(self, touch: float) -> Callable[[float], float]:
        """A line under `floor`, with a margin for the rounding of its slope."""
        counts, weights = self._counts
        rows = scipy.special.digamma(touch) - scipy.special.digamma(counts + touch)
        slope, level = 2 * float(weights @ (rows + np.log1p(counts / touch))), self.floor(touch)
        error = 2e-14 * float(weights.sum())
        return lambda theta: level + slope * (theta - touch) - error * (abs(theta - touch) + touch)

    def _rise(self, model: Profiled) -> Callable[[float], float]:
        """How much a model's loss would rise at another theta, if its means stayed."""
        y, excess = self.data.y, self.family.mean(model.fitted.eta) - self.data.y

        def loss(theta: float) -> float:
            total = y + theta
            return 2 * self.weights @ (total * np.log1p(excess / total)) + self.floor(theta)

        least = loss(model.theta)
        return lambda theta: loss(theta) - least

    def _best_theta(self, mean: np.ndarray, start: float) -> float:
        """The root of the likelihood's slope at these means."""
        y, (counts, weights), digamma = self.data.y, self._counts, scipy.special.digamma

        def slope(log_theta: float) -> float:
            theta = np.exp(log_theta)
            rows = self.weights @ ((mean - y) / (mean + theta) - np.log1p(mean / theta))
            return theta * (rows + weights @ (digamma(counts + theta) - digamma(theta)))

        # Past the top, counts vary a ten-thousandth more than Poisson's, and rounding takes over.
        ends = np.log([SMALLEST_THETA, np.clip(1e4 * counts[-1], 1, LARGEST_THETA)])
        here, stride = min(np.log(start), ends[1]), 0.02
        way = 1 if slope(here) > 0 else -1
        while here != ends[int(way > 0)]:
            there = np.clip(here + way * stride, *ends)
            if slope(there) * way <= 0:
                return float(np.exp(scipy.optimize.brentq(slope, here, there, xtol=1e-10)))
            here, stride = there, 4 * stride
        return LARGEST_THETA if way > 0 else SMALLEST_THETA

    @cached_property
    def _counts(self) -> tuple[np.ndarray, np.ndarray]:
        """The distinct responses, and the weight of each."""
        counts, which = np.unique(self.data.y, return_inverse=True)
        return counts, np.bincount(which, self.weights)


def _furthest(start: float, way: int, allowed: Callable[[float], bool]) -> float:
    """A theta as far from `start` as is allowed, and at least a small step away."""
    thetas = np.clip(start * np.exp(way * _STRIDES), SMALLEST_THETA, LARGEST_THETA).tolist()
    return thetas[max(bisect.bisect(thetas, False, key=lambda theta: not allowed(theta)) - 1, 0)]


def _floors(y: np.ndarray, theta: float) -> np.ndarray:
    """Twice the log of how much likelier a count is under the Poisson, each with it as the mean."""
    excess = _stirling(np.append(y, 0) + theta)
    return np.log1p(y / theta) + 2 * (excess[-1] - excess[:-1])


def _stirling(x: np.ndarray) -> np.ndarray:
    """What log Γ(x) exceeds Stirling's formula by. The series keeps the digits of a large x."""
    direct = scipy.special.gammaln(x) - (x - 0.5) * np.log(x) + x - np.log(2 * np.pi) / 2
    return np.where(x < 100, direct, (1 / 12 - (1 / 360 - 1 / (1260 * x * x)) / (x * x)) / x)


def _row_floors(sample: Sample, theta: float) -> np.ndarray:
    return _floors(sample.y, theta) * (1 if sample.weights is None else sample.weights)
