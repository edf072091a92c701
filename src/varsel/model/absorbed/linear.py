"""Least squares with absorbed factors: least squares on the columns' residuals from them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from varsel.criteria import Baseline
from varsel.estimate import Estimate
from varsel.model.absorbed.factors import Factors
from varsel.model.absorbed.within import Within, absorbed_facts, absorbed_notes, factors_of
from varsel.model.linear import LinearProblem
from varsel.sample import Sample
from varsel.terms import Subset, Terms


@dataclass(frozen=True, eq=False, kw_only=True)
class AbsorbedLinearProblem(LinearProblem):
    """Its sample is swept: the columns have lost their effects, and the offset has the response's.

    So residuals and fitted values are those of the model with dummies, and every search of least
    squares applies as it stands.
    """

    facts: dict[str, int]
    notes: tuple[str, ...]
    total: float
    """The response's sum of squares before the sweep."""
    effects: list[np.ndarray]
    """For each factor, the effects of its levels on each design column and on the response."""

    @classmethod
    def of(cls, sample: Sample, terms: Terms, **settings: Any) -> Self:
        factors, weights = factors_of(sample), sample.weights
        y = sample.y if sample.offset is None else sample.y - sample.offset
        within = Within.of(sample.x, y, factors, weights)
        triangle = within.triangle(factors, weights)
        values = np.add(within.values, within.means[:, None], out=within.values)
        squares = np.square(y - within.means[-1])
        return cls(
            terms=terms,
            triangle=triangle,
            sample=replace(sample, x=values[:-1].T, offset=sample.y - values[-1], swept=True),
            facts=absorbed_facts(factors, triangle, terms),
            notes=tuple(absorbed_notes(factors, triangle, terms)),
            total=float(np.sum(squares if weights is None else squares * weights)),
            effects=factors.split(within.effects),
            **settings,
        )

    @cached_property
    def baseline(self) -> Baseline:
        baseline = replace(super().baseline, **self.facts)  # type: ignore[arg-type]
        rss, columns = self.triangle.full_model()
        spare = baseline.residual_df(columns + 1)
        return replace(baseline, variance=self.variance or (rss / spare if spare > 0 else None))

    def take(self, rows: np.ndarray | slice) -> Self:
        """Sweeping these rows again finds what their effects differ by."""
        part = self.of(self.rows("Resampling").take(rows), self.terms, **self.settings)
        effects = [table.copy() for table in self.effects]
        for table, change in zip(effects, part.effects, strict=False):
            table[:, : change.shape[1]] += change
        return replace(part, effects=effects)

    def compact(self) -> Self:
        return replace(super().compact(), effects=[])

    def estimate(self, subset: Subset, firth: bool = False) -> Estimate:
        estimate = self.with_effects(super().estimate(subset, firth))
        rss = estimate.deviance
        statistics = {
            "within_r2": max(1 - rss / self.baseline.null_deviance, 0.0),
            "overall_r2": 1 - rss / max(self.total, rss),
        }
        return replace(estimate, statistics=statistics, notes=(*self.notes, *estimate.notes))

    def with_effects(self, estimate: Estimate) -> Estimate:
        effects = (table[-1] - estimate.slopes @ table[estimate.columns] for table in self.effects)
        return replace(estimate, effects=tuple(effects))

    def leverages(self, estimate: Estimate, sample: Sample) -> np.ndarray:
        assert sample.absorbed is not None
        weights = np.ones(len(sample)) if sample.weights is None else sample.weights
        beyond_intercept = Factors(sample.absorbed).leverages(weights) - weights / weights.sum()
        return super().leverages(estimate, sample) + beyond_intercept
