"""The selection problem of a generalised linear model."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from varsel.criteria import Baseline
from varsel.errors import InputError
from varsel.estimate import FIRTH, Estimate
from varsel.linalg import Triangle, qr_upper
from varsel.model.glm import nuisance, separation
from varsel.model.glm.algebra import Observations
from varsel.model.glm.family import Generalised, overdispersed, overdispersion_notes
from varsel.model.glm.losses import evaluate, information, least_loss
from varsel.model.glm.newton import Fitted, solve
from varsel.model.glm.span import column_scales
from varsel.model.problem import Problem
from varsel.sample import Sample
from varsel.terms import Subset, Terms


@dataclass(frozen=True, eq=False, kw_only=True)
class GeneralisedProblem(Problem):
    """Maximum likelihood. A negative binomial has a fixed theta here."""

    sample: Sample = field()
    family: Generalised = field()
    data: Observations

    @classmethod
    def of(cls, sample: Sample, terms: Terms, **settings: Any) -> Self:
        family = settings["family"]
        family.check(sample)
        triangle = Triangle.of(replace(sample, weights=None))
        data = Observations.of(sample, _weights(sample), triangle, terms).under(family)
        return cls(terms=terms, sample=sample, triangle=triangle, data=data, **settings)

    @property
    def weights(self) -> np.ndarray:
        """Each row's weight times its trials."""
        return self.data.weights

    @cached_property
    def null(self) -> Fitted:
        """The model with no terms."""
        fitted = solve(self.data, ())
        if not fitted.converged:
            raise InputError(
                f"Even the model with no terms cannot be fitted ({self.family.label}). Check that "
                "the offset is on the scale of the link, or use another link."
            )
        return fitted

    @cached_property
    def baseline(self) -> Baseline:
        sample, family, ones = self.sample, self.family, np.ones(self.n)
        weights = ones if sample.weights is None else sample.weights
        trials = ones if sample.trials is None else sample.trials
        base = self.baseline_with(
            null_deviance=self.null.deviance,
            discrete=not family.has_dispersion,
            counts=family.counts,
            # R counts the rows, so that grouping the same trials changes its choice.
            events=None if self.convention in ("r", "step") else float(trials.sum()),
            **family.likelihood(sample.y, weights, trials),
        )
        if variance := self.variance or (family.dispersion if family.counts else None):
            return replace(base, variance=variance, quasi=family.counts and variance != 1)
        yardstick = self.yardstick
        if yardstick is None:
            single = family.binary and not (self._may_be_overdispersed or family.quasi)
            return replace(base, variance=1.0 if single else None, quasi=family.quasi)
        variance = max(nuisance.dispersion(self.data, family, yardstick), 1e-12)
        spare = base.residual_df(yardstick.rank)
        excessive = self._may_be_overdispersed and overdispersed(variance, spare)
        return replace(base, variance=variance, quasi=bool(family.quasi or excessive))

    @cached_property
    def yardstick(self) -> Fitted | None:
        """The model whose residuals measure the dispersion, which as a rule is the full one."""
        if not (self._may_be_overdispersed or self.family.has_dispersion or self.family.quasi):
            return None
        if self.crowded:
            return nuisance.sparse_fit(self.data, self.family, self.terms, self.null)
        wide = np.count_nonzero(~self.terms.spare) + self.data.intercept >= self.n
        return None if wide else self.solve(tuple(range(len(self.terms))))

    @property
    def crowded(self) -> bool:
        """Whether the full model leaves too few rows to measure a dispersion by."""
        if np.count_nonzero(~self.terms.spare) <= 0.75 * self.n:
            return False
        # In a contingency table, what a small model leaves over is interaction and not dispersion.
        table = self.family.counts and self.terms.parents and np.isin(self.sample.x, (0, 1)).all()
        return not table

    @property
    def settings(self) -> dict[str, Any]:
        """Counts that are overdispersed on all the rows count as such on any part of them."""
        quasi = self._quasi
        return super().settings | {"family": replace(self.family, quasi=quasi)}

    @property
    def has_firth(self) -> bool:
        return not self.family.has_dispersion

    @cached_property
    def start(self) -> np.ndarray:
        """The coefficients from which a fit starts."""
        if (near := self.near) is None:
            return self.null.coefficients
        start, spreads = np.zeros(len(self.data.x)), self.triangle.norms / self.n**0.5
        start[near.columns] = near.slopes * spreads[near.columns]
        start[-1] = near.centred_coefficients[0] if near.intercept else 0
        return start

    def solve(self, subset: Subset) -> Fitted:
        return solve(self.data, subset, self.start, 2 * abs(self.null.deviance) + 1)

    def score(self, subset: Subset) -> tuple[float, int]:
        fitted = self.solve(subset)
        return fitted.deviance, fitted.rank

    def reliable(self, subset: Subset) -> bool:
        return self.trouble(self.solve(subset)) is None

    def trouble(self, fitted: Fitted) -> str | None:
        """A sentence on separation or a failure to converge, if there was any."""
        return separation.trouble(self.data, self.family, self.terms, fitted)

    def estimate(self, subset: Subset, firth: bool = False) -> Estimate:
        data, family, fitted = self.data, self.family, self.solve(subset)
        if firth and not self.has_firth:
            raise InputError(f"`firth` is for yes/no responses and counts, not {family.name}.")
        notes = []
        if firth and fitted.rank:
            notes = [separation.described(data, family, self.terms, fitted), FIRTH]
            fitted = separation.penalise(data, family, fitted, self.start)
        if self._quasi:
            notes += overdispersion_notes(family, self.baseline)
        columns = fitted.columns[data.intercept :]
        scales = np.append(column_scales(self.triangle), 1.0)[fitted.columns]
        dispersion = nuisance.dispersion(data, family, fitted)
        estimated = (family.has_dispersion or self._quasi) and not self.family.dispersion
        return Estimate(
            columns=columns,
            intercept=data.intercept,
            centre=self.triangle.means[columns],
            centred_coefficients=fitted.coefficients[fitted.columns] * scales,
            information_root=self._root(fitted) * scales[:, None],
            deviance=fitted.deviance,
            dispersion=dispersion if estimated else self.family.dispersion or 1.0,
            df=self.baseline.residual_df(fitted.rank) if estimated else math.inf,
            statistics=self._statistics(fitted, dispersion),
            trouble=None if firth and fitted.converged else self.trouble(fitted),
            notes=tuple(filter(None, notes)),
        )

    def deviances(self, eta: np.ndarray, sample: Sample) -> np.ndarray:
        """Each row's part of the deviance, at a linear predictor that includes the offset."""
        excess = evaluate(self.family, eta, sample.y)[0] - least_loss(self.family, sample.y)
        return 2 * _weights(sample) * np.where(np.isnan(excess), np.inf, np.maximum(excess, 0))

    def deviance_at(self, fitted: Fitted, sample: Sample) -> float:
        """A fit's deviance on other rows, without the cost of a whole estimate."""
        columns, level = fitted.columns[self.data.intercept :], fitted.coefficients[-1]
        slopes = fitted.coefficients[columns] * column_scales(self.triangle)[columns]
        eta = (sample.x[:, columns] - self.triangle.means[columns]) @ slopes + level
        offset = 0 if sample.offset is None else sample.offset
        return float(self.deviances(eta + offset, sample).sum())

    def derivatives(self, eta: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        data = self.data
        loss, slope, curvature = evaluate(self.family, eta[0] + data.offset, data.y)
        deviance = 2 * float(data.weights @ (loss - data.least_loss))
        deviance = math.inf if math.isnan(deviance) else deviance
        return deviance, (data.weights * slope)[None], (data.weights * curvature)[None, None]

    def working(self, eta: np.ndarray, sample: Sample) -> tuple[np.ndarray, np.ndarray]:
        weights = _weights(sample)
        residuals = nuisance.residuals(self.family, eta, sample.y)
        return weights * information(self.family, eta), residuals * np.sqrt(weights)

    def _root(self, fitted: Fitted) -> np.ndarray:
        """Of the inverse of the expected information."""
        if not fitted.rank:
            return np.zeros((0, 0))
        weights = self.weights * information(self.family, fitted.eta)
        weights = np.maximum(weights, 1e-30 * self.data.unit**2)  # separated rows have none
        x = self.data.x[fitted.columns, : self.n] * np.sqrt(weights)
        return np.linalg.inv(qr_upper(x.T))

    def _statistics(self, fitted: Fitted, dispersion: float) -> dict[str, float]:
        family, y = self.family, self.data.y
        statistics = {
            "pearson": float(self.weights @ nuisance.residuals(family, fitted.eta, y) ** 2)
        }
        if self._may_be_overdispersed or family.has_dispersion:
            statistics["dispersion"] = dispersion
        if family.theta is not None:
            statistics["theta"] = family.theta
        if family.binary:
            hits, misses = self.weights * y, self.weights * (1 - y)
            contrast = hits / hits.sum() - misses / misses.sum()
            statistics["tjur"] = float(contrast @ family.mean(fitted.eta))
        return statistics

    @property
    def _quasi(self) -> bool:
        """The baseline's, which is slow to make and has nothing to say about other families."""
        return self.family.counts and self.baseline.quasi

    @cached_property
    def _may_be_overdispersed(self) -> bool:
        """The variance of a single yes or no follows from its mean."""
        y = self.data.y
        return self.family.name == "poisson" or (self.family.binary and (y * (1 - y)).any())


def _weights(sample: Sample) -> np.ndarray:
    weights = np.ones(len(sample)) if sample.weights is None else sample.weights
    return weights if sample.trials is None else weights * sample.trials
