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
from varsel.model.glm.family import Generalised
from varsel.model.glm.losses import evaluate, information, least_loss
from varsel.model.glm.newton import Fitted, solve
from varsel.model.glm.span import column_scales
from varsel.model.problem import Problem
from varsel.sample import Sample
from varsel.terms import Subset, Terms


@dataclass(frozen=True, eq=False, kw_only=True)
class GeneralisedProblem(Problem):
    """Maximum likelihood. `family` holds the dispersion or theta that all models share."""

    sample: Sample = field()
    family: Generalised = field()
    asked: Generalised
    """The family as the user gave it. What it leaves out is estimated again on other rows."""
    data: Observations

    @classmethod
    def of(cls, sample: Sample, terms: Terms, **settings: Any) -> Self:
        family = settings.pop("family")
        _check(sample, family)
        weights = _weights(sample)
        triangle = Triangle.of(replace(sample, weights=None))
        data = Observations.of(sample, weights, triangle, terms)
        asked, family = family, nuisance.completed(data, family)
        settings |= {"asked": asked, "triangle": triangle, "data": data.under(family)}
        return cls(terms=terms, sample=sample, family=family, **settings)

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
    def full(self) -> Fitted:
        return self.solve(tuple(range(len(self.terms))))

    @cached_property
    def baseline(self) -> Baseline:
        sample, family, ones = self.sample, self.family, np.ones(self.n)
        weights = ones if sample.weights is None else sample.weights
        trials = ones if sample.trials is None else sample.trials
        base = self.baseline_with(
            null_deviance=self.null.deviance,
            loglik_constant=float(family.saturated(sample.y, weights, trials)),
            dispersion=1.0 if family.counts else family.dispersion or 1.0,
            discrete=not family.has_dispersion,
            counts=family.counts,
            nuisance=int(not family.counts),
            # R counts the rows, so that grouping the same trials changes its choice.
            events=None if self.convention in ("r", "step") else float(trials.sum()),
        )
        if variance := self.variance or (family.dispersion if family.counts else None):
            return replace(base, variance=variance, quasi=family.counts and variance != 1)
        yardstick = self._yardstick(base)
        if yardstick is None:
            return replace(base, quasi=family.quasi)
        variance = max(nuisance.dispersion(self.data, family, yardstick), 1e-12)
        # Counts are overdispersed beyond three standard deviations of χ²/df, if that matters.
        chance = 3 * (2 / base.residual_df(yardstick.rank)) ** 0.5
        excessive = self._may_be_overdispersed and variance > 1 + max(chance, 0.2)
        return replace(base, variance=variance, quasi=bool(family.quasi or excessive))

    def _yardstick(self, base: Baseline) -> Fitted | None:
        """The model whose residuals measure the dispersion, which as a rule is the full one."""
        crowded = self._may_be_overdispersed and base.columns > 0.75 * self.n
        # In a contingency table, what a small model leaves over is interaction and not dispersion.
        if crowded and not (self.terms.parents and np.isin(self.sample.x, (0, 1)).all()):
            return nuisance.sparse_fit(self.data, self.family, self.terms, self.null)
        return None if base.wide else self.full

    @property
    def settings(self) -> dict[str, Any]:
        """Counts that are overdispersed on all the rows count as such on any part of them."""
        quasi = self.baseline.quasi
        return super().settings | {"family": replace(self.asked, quasi=quasi)}

    @property
    def has_firth(self) -> bool:
        return not self.family.has_dispersion

    def solve(self, subset: Subset) -> Fitted:
        return solve(self.data, subset, self.null.coefficients)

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
            fitted = separation.penalise(data, family, fitted)
        columns = fitted.columns[data.intercept :]
        scales = np.append(column_scales(self.triangle), 1.0)[fitted.columns]
        dispersion = nuisance.dispersion(data, family, fitted)
        estimated = (family.has_dispersion or self.baseline.quasi) and not self.asked.dispersion
        return Estimate(
            columns=columns,
            intercept=data.intercept,
            centre=self.triangle.means[columns],
            centred_coefficients=fitted.coefficients[fitted.columns] * scales,
            information_root=self._root(fitted) * scales[:, None],
            deviance=fitted.deviance,
            dispersion=dispersion if estimated else self.asked.dispersion or 1.0,
            df=self.baseline.residual_df(fitted.rank) if estimated else math.inf,
            statistics=self._statistics(fitted, dispersion),
            trouble=None if firth and fitted.converged else self.trouble(fitted),
            notes=tuple(filter(None, notes + self._notes())),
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

    @cached_property
    def _may_be_overdispersed(self) -> bool:
        """The variance of a single yes or no follows from its mean."""
        y = self.data.y
        return self.family.name == "poisson" or (self.family.binary and (y * (1 - y)).any())

    def _notes(self) -> list[str]:
        family, baseline, notes = self.family, self.baseline, []
        if baseline.quasi and not (family.quasi or family.dispersion):
            notes.append(
                f"The counts are overdispersed: they vary {baseline.variance:.3g} times as much as "
                f"the {family.name} family allows. The tests and intervals allow for that, by "
                "quasi-likelihood. `dispersion=1` gives the textbook model."
            )
        if family.theta == nuisance.LARGEST_THETA:
            notes.append("The counts are not overdispersed, so this is in effect a Poisson model.")
        elif family != self.asked:
            name, value = (
                ("theta", family.theta) if family.theta else ("dispersion", family.dispersion)
            )
            notes.append(f"All models' criteria use the full model's {name}, {value:.4g}.")
        return notes


def _weights(sample: Sample) -> np.ndarray:
    weights = np.ones(len(sample)) if sample.weights is None else sample.weights
    return weights if sample.trials is None else weights * sample.trials


def _check(sample: Sample, family: Generalised) -> None:
    y = sample.y
    outside, allowed = family.outside(y)
    if outside.any():
        raise InputError(
            f"The {family.name} family needs a response that is {allowed}, and it has "
            f"{y[outside][0]:g}. Correct it, or use another `family`."
        )
    if not y.any() or (family.binary and (y == 1).all()):
        raise InputError(f"The response is {y[0]:g} in every row, so there is nothing to explain.")
    if sample.trials is not None and not family.binary:
        raise InputError(f'`trials` belongs to `family="binomial"`, not to {family.name}.')
    if family.link == "inverse" and not sample.intercept:
        raise InputError('The inverse link needs an intercept. Keep it, or use `link="log"`.')
