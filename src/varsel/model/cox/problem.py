"""The selection problem of a Cox model."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from varsel.criteria import Baseline
from varsel.errors import InputError
from varsel.estimate import Estimate
from varsel.model.cox import diagnostics
from varsel.model.cox.family import Cox, proportionality
from varsel.model.cox.risk_sets import RiskSets
from varsel.model.glm.span import Span
from varsel.model.groups import Groups
from varsel.model.logits.arrays import Data
from varsel.model.logits.hazards import FLOW
from varsel.model.logits.problem import LogitProblem
from varsel.model.logits.solver import LogitFit, Solver
from varsel.sample import Sample
from varsel.terms import Subset, Terms

_NO_COLUMNS = Span(np.zeros(1, np.int64), False, 0, np.zeros((0, 0)), True)


class PartialLikelihood:
    """The likelihood of some rows, as a function of their linear predictor with its offset."""

    def __init__(self, sample: Sample, efron: bool) -> None:
        self.sets = RiskSets.of(sample)
        self.data = self.sets.likelihood(replace(sample, offset=None), efron)

    def at(self, eta: np.ndarray) -> Solver:
        solver = Solver(self.data, _NO_COLUMNS, 0, np.zeros(1))
        solver.fit_offset(self.data.offset + eta)
        return solver

    def deviances(self, eta: np.ndarray) -> np.ndarray:
        """Each event's part of the deviance, with tied events sharing their risk sets equally."""
        sets, data, parts = self.sets, self.data, np.zeros(len(eta))
        risks = diagnostics.log_risks(sets, self.at(eta)) - sets.least_risks(data)
        parts[sets.events] = sets.averaged(risks) - eta[sets.events]
        return 2 * data.weights * parts


class JoinedRows(NamedTuple):
    """Rows to judge models on, which share their risk sets with the rows that were fitted."""

    sample: Sample
    together: Sample
    likelihood: PartialLikelihood
    constant: float


@dataclass(frozen=True, eq=False, kw_only=True)
class CoxProblem(LogitProblem):
    """A constant has no effect on the partial likelihood, so rank counts none."""

    family: Cox = field()
    sets: RiskSets
    varying: np.ndarray
    """The design, less its mean among the rows that each row can be compared with."""
    held_out: JoinedRows | None = None

    separation = "Monotone likelihood: the order of some events is predicted perfectly"
    has_leverage = False

    @classmethod
    def of(cls, sample: Sample, terms: Terms, **settings: Any) -> Self:
        sets = RiskSets.of(sample)
        if not len(sets.events):
            raise InputError("No row ends in an event, so there is nothing to explain.")
        varying = _within(sample.x, sets.groups())
        # Least squares on the martingale residuals is a quick guide to the terms that matter.
        plain = Sample(varying, sample.status - sets.nelson_aalen(sample.weights), intercept=False)
        problem = super().of(plain, terms, sets=sets, varying=varying, **settings)
        return replace(problem, sample=sample)

    @cached_property
    def data(self) -> Data:
        data = self.sets.likelihood(self.sample, self.family.efron)
        return data._replace(x=self._scaled(self.varying, 0.0))

    @cached_property
    def baseline(self) -> Baseline:
        data, sets = self.data, self.sets
        if not self.null.deviance > 0:
            raise InputError(
                "No event has a row that outlasts it in its stratum, so there is nothing to "
                "compare. Check the times and the strata."
            )
        return self.baseline_with(
            null_deviance=self.null.deviance,
            loglik_constant=-float(data.tied_weights[sets.events] @ sets.least_risks(data)),
            events=len(sets.events),
        )

    def deviances(self, eta: np.ndarray, sample: Sample) -> np.ndarray:
        return PartialLikelihood(sample, self.family.efron).deviances(eta)

    def split(self, train: np.ndarray, test: np.ndarray) -> tuple[Self, Sample]:
        """A few rows make poor risk sets, so they are judged by what they add to the others'.

        That is Verweij and van Houwelingen's method. A constant is added, such that the model
        with no terms has the same deviance on rows that are held out as on any others.
        """
        problem = self.of(self.sample.take(train), self.terms, **self.settings)
        rows = np.arange(self.n)
        sample, together = (
            self.sample.take(test),
            self.sample.take(np.append(rows[train], rows[test])),
        )
        likelihood = PartialLikelihood(together, self.family.efron)
        null = likelihood.deviances(
            np.zeros(len(together)) if together.offset is None else together.offset
        )
        constant = problem.null.deviance - null[: problem.n].sum()
        return replace(problem, held_out=JoinedRows(sample, together, likelihood, constant)), sample

    def deviance_of(self, estimate: Estimate, sample: Sample) -> float:
        if self.held_out is None or sample is not self.held_out.sample:
            return super().deviance_of(estimate, sample)
        eta = estimate.at(self.held_out.together)
        own = self._likelihood.deviances(eta[: self.n]).sum()
        return float(self.held_out.likelihood.deviances(eta).sum() - own + self.held_out.constant)

    def scores(self, estimate: Estimate) -> np.ndarray:
        solver = self._likelihood.at(estimate.at(self.sample))
        return diagnostics.score_residuals(self.sets, solver, self.varying[:, estimate.columns])

    def derivatives(self, eta: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        with self._bare_solver() as solver:
            deviance = solver.fit_offset(self.data.offset + eta).deviance
            expected = solver.work.point[FLOW, : self.n].copy()
            return deviance, solver.work.slope.copy(), expected[None, None]

    def estimate_at(
        self, columns: np.ndarray, intercepts: np.ndarray, slopes: np.ndarray, deviance: float
    ) -> Estimate:
        point = Estimate.point(columns, slopes.ravel(), False, deviance)
        point = replace(point, centre=self._means[columns])
        with self._bare_solver() as solver:
            solver.fit_offset(self.data.offset + point.linear_predictor(self.sample.x))
            return replace(point, arrays=self._hazards(solver))

    def reaches(self, solver: Solver, directions: np.ndarray) -> np.ndarray:
        """A row is strained by its own move, and by that of the mean of any risk set it is in."""
        sets, means = (
            self.sets,
            diagnostics.averages(self.data, solver.work.point, solver.moves(directions)),
        )
        lengths = np.sqrt(np.einsum("ij,ij->i", means, means))
        at_times = np.maximum.reduceat(lengths[self.data.y[sets.events]], sets.openings)
        lift = sets.group_of_time * at_times.max()  # so that each group's maximum starts afresh
        so_far = np.maximum.accumulate(at_times + lift) - lift
        return (lengths[: self.n] + so_far[sets.last]) * (sets.first <= sets.last)

    def damper(self, solver: Solver) -> Callable[[np.ndarray], Data]:
        """A set's events keep the share of their weight that the set keeps of its risk."""
        data, point = self.data, solver.work.point.copy()
        return lambda shares: data._replace(
            offset=data.offset + np.log(shares),
            totals=data.totals * diagnostics.averages(data, point, shares[:, None])[:, 0],
        )

    @cached_property
    def _likelihood(self) -> PartialLikelihood:
        return PartialLikelihood(self.sample, self.family.efron)

    @cached_property
    def _means(self) -> np.ndarray:
        return self.data.weights @ self.sample.x / self.data.weights.sum()

    @cached_property
    def _clock(self) -> np.ndarray:
        """For each event, the Kaplan-Meier chance of an earlier one in all strata, centred."""
        sets = (
            self.sets
            if self.sample.strata is None
            else RiskSets.of(replace(self.sample, strata=None))
        )
        survival = np.cumprod(1 - sets.hazard_steps(None))
        clock = 1 - np.append(1.0, survival)[sets.last[self.sets.events]]
        return clock - clock.mean()

    @cached_property
    def _shifts(self) -> np.ndarray:
        """For each group, its means less those of all rows."""
        rows = np.zeros(self.sets.group_of_time[-1] + 1, np.intp)
        rows[self.sets.group_of_time] = self.sets.events[self.sets.openings]
        return self.sample.x[rows] - self._means - self.varying[rows]

    def _hazards(self, solver: Solver, shifts: np.ndarray | None = None) -> dict[str, np.ndarray]:
        """The baseline hazard, for the solver's linear predictor plus a shift for each group."""
        sets, steps = self.sets, diagnostics.log_hazards(self.sets, solver)
        steps = steps if shifts is None else steps - shifts[sets.group_of_time]
        return {"times": sets.times, "strata": sets.strata.astype(float), "log_hazards": steps}

    def _estimate(self, subset: Subset, solver: Solver, fitted: LogitFit) -> Estimate:
        figures, columns, sets = self._unscaled(solver, fitted), fitted.columns, self.sets
        # The kernels' columns are centred by group, and the estimate's on the means of all rows.
        arrays = self._hazards(solver, self._shifts[:, columns] @ figures[:, 0])
        eta = solver.work.eta[0] - np.log(self.data.weights)
        statistics = {"c_index": diagnostics.concordance(sets, eta, self.data.weights)}
        if len(columns):
            trends = diagnostics.trends(sets, solver, subset, self._clock)
            arrays["trends"] = np.nan_to_num(trends, posinf=0, neginf=0)
        estimate = Estimate(
            columns=columns,
            intercept=False,
            centre=self._means[columns],
            centred_coefficients=figures[:, 0],
            information_root=figures[:, 1:],
            deviance=fitted.deviance,
            statistics=statistics,
            arrays=arrays,
        )
        return replace(estimate, notes=proportionality(self.family.trends(estimate, self.terms)))


def _within(x: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """The columns less their means in each group. Those of the group −1 are zero."""
    # Taking one of the group's own rows first leaves a constant column exactly zero.
    if groups.max() == 0:
        varying = x - x[groups.argmax()]
        varying -= (groups == 0) @ varying / np.count_nonzero(groups == 0)
    else:
        parts = Groups.of(groups + 1)
        varying = x - x[parts.parents(np.arange(len(x)))[parts.codes]]
        varying -= (parts.sums(varying) / parts.sizes[:, None])[parts.codes]
    varying[groups < 0] = 0
    return varying
