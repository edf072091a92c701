"""How each kind of problem traces its lasso path."""

import math
import warnings
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from varsel.errors import InputError, require
from varsel.estimate import Estimate
from varsel.families import Family
from varsel.linalg import Triangle, qr_upper
from varsel.model.glm.losses import evaluate
from varsel.model.glm.problem import GeneralisedProblem
from varsel.model.problem import Problem
from varsel.sample import Sample
from varsel.search.lasso.lars import Ending, Knots, Roles, lars, spreads
from varsel.search.outcome import Scored
from varsel.search.stepwise.gaussian import GaussianScorer
from varsel.terms import Subset

_GRID = 50
# A fit with so little of the null deviance left is on its way to separation, and ends the path.
_SATURATED = 1e-3
# The gradient that the solver aims for, and the most that is accepted, over the largest penalty.
_AIM, _ACCEPTED = 1e-6, 1e-3


class Tracer:
    """For any model, the path of the quadratic approximation to the full model's deviance."""

    method = "the lasso on a quadratic approximation to the likelihood"

    def __init__(self, problem: Problem) -> None:
        self.problem, self.roles = problem, Roles.of(problem)

    def trace(self, most: float = math.inf, alphas: np.ndarray | None = None) -> Knots:
        """The path up to `most` penalised columns, at its own knots or at these penalties."""
        problem, triangle = self.problem, self.problem.triangle
        if (everything := problem.everything) is None:
            raise InputError("This lasso needs more rows than columns. Use forward selection.")
        full = problem.estimate(everything)
        # With the intercept first, the other rows of the root leave it at its best value.
        root = qr_upper(np.linalg.inv(full.information_root))
        rows = np.zeros((len(root), len(triangle.norms)))
        rows[:, full.columns], rows[:, -1] = (
            root[:, full.intercepts :],
            root @ full.centred_coefficients,
        )
        means = np.zeros(rows.shape[1])
        if full.intercept:
            means[[*full.columns, -1]] = (
                np.append(full.centre, 0) + rows[0, [*full.columns, -1]] / root[0, 0]
            )
        quadratic = replace(
            triangle,
            matrix=rows[full.intercepts :],
            origin=means,
            excess=0 * means,
            independent=False,
        )
        knots = lars(quadratic, self.roles, spreads(triangle), most)
        knots = knots._replace(deviances=knots.deviances + full.deviance)
        return knots if alphas is None else knots.at(alphas)

    def errors(self, knots: Knots, test: Sample) -> np.ndarray:
        """The deviance of each knot on other rows."""
        estimates = (self.estimate(knots, knot) for knot in range(len(knots.alphas)))
        return np.array([self.problem.deviance_of(estimate, test) for estimate in estimates])

    def refits(self, subsets: list[Subset]) -> list[Scored]:
        scores = {subset: self.problem.score(subset) for subset in set(subsets)}
        return [Scored(subset, *scores[subset]) for subset in subsets]

    def estimate(self, knots: Knots, knot: int) -> Estimate:
        intercept, used = self.problem.baseline.intercept, knots.coefficients[knot] != 0
        values = np.append(
            knots.intercepts[knot : knot + intercept], knots.coefficients[knot, used]
        )
        return Estimate.point(knots.columns[used], values, intercept, knots.deviances.item(knot))


class LeastSquaresTracer(Tracer):
    method = "the lasso"

    def trace(self, most: float = math.inf, alphas: np.ndarray | None = None) -> Knots:
        triangle, least = self.problem.triangle, 0.0 if alphas is None else alphas[-1]
        knots = lars(triangle, self.roles, spreads(triangle), most, least)
        return knots if alphas is None else knots.at(alphas)

    def errors(self, knots: Knots, test: Sample) -> np.ndarray:
        return self.problem.deviances(knots.predictors(test), test).sum(axis=1)

    def refits(self, subsets: list[Subset]) -> list[Scored]:
        columns = self.problem.terms.columns(set().union(*subsets))
        starts = np.searchsorted(columns, self.problem.terms.starts)
        scorer = GaussianScorer(self.problem.triangle.reindexed(columns), starts)
        return [scorer.visit(subset) for subset in subsets]


class GeneralisedTracer(Tracer):
    """Minimises deviance / (2 Σw) + α Σ spread × |coefficient| on a grid of α, with glum."""

    method = "the lasso"
    problem: GeneralisedProblem

    def trace(self, most: float = math.inf, alphas: np.ndarray | None = None) -> Knots:
        return _glm_path(self.problem, self.roles, most, alphas)


class _Solution:
    """The fit at one penalty after another. `slopes` are those of the standardised columns."""

    def __init__(self, problem: GeneralisedProblem, roles: Roles) -> None:
        sample, triangle = problem.sample, problem.triangle
        if sample.weights is not None or sample.trials is not None:
            triangle = Triangle.of(replace(sample, weights=problem.weights))
        base = problem.estimate(problem.forced)
        self.problem, self.tie_rank, self.free = problem, roles.tie_rank, base.columns
        self.centre, spread = triangle.means[:-1], spreads(triangle)
        self.penalised = roles.penalised & (spread > 0)
        self.spread = np.where(spread > 0, spread, 1.0)
        self.level = base.linear_predictor(self.centre[None]).item()
        self.slopes = np.zeros(len(spread))
        self.slopes[self.free] = base.slopes * spread[self.free]
        self._measure(self.free, self._standardised(self.free))
        self.largest = self.pull.max(initial=0.0)

    def descend(self, alpha: float) -> bool:
        """Move to a lower penalty, and say whether the fit converged.

        glum forms a square matrix of the columns that it gets, so it gets only those likely to
        be used (the strong rule), and then any others that prove to be needed.
        """
        working = self.penalised & (self.pull >= 2 * alpha - self.pull.max()) | (self.slopes != 0)
        while True:
            self._solve(alpha, np.flatnonzero(working & self.penalised))
            missed = ~working & (self.pull > alpha)
            if not missed.any():
                return abs(self.pull.max() - alpha) <= _ACCEPTED * self.largest
            working |= missed

    def _solve(self, alpha: float, shrunk: np.ndarray) -> None:
        problem, sample = self.problem, self.problem.sample
        # In the order of their names, so that the path does not depend on their places.
        columns = np.append(self.free, shrunk[np.argsort(self.tie_rank[shrunk], kind="stable")])
        x, start = self._standardised(columns), self.slopes[columns]
        if sample.intercept:
            start = np.append(self.level, start)
        solver = _solver(
            problem.family,
            alpha=float(alpha),
            P1=self.penalised[columns].astype(float),
            fit_intercept=sample.intercept,
            start_params=start if len(columns) > 1 else None,  # glum fails on a start for one
            gradient_tol=_AIM * self.largest,
        )
        solver.fit(x, sample.y, sample_weight=problem.weights, offset=sample.offset)
        self.level, self.slopes[columns] = solver.intercept_, solver.coef_
        self._measure(columns, x)

    def _standardised(self, columns: np.ndarray) -> np.ndarray:
        return (self.problem.sample.x[:, columns] - self.centre[columns]) / self.spread[columns]

    def _measure(self, columns: np.ndarray, x: np.ndarray) -> None:
        """The deviance, and each penalised column's gradient, which a solution keeps within α."""
        problem, sample = self.problem, self.problem.sample
        eta = (
            self.level + x @ self.slopes[columns] + (0 if sample.offset is None else sample.offset)
        )
        self.deviance = problem.deviances(eta, sample).sum()
        rows = evaluate(problem.family, eta, sample.y)[1] * problem.weights / problem.weights.sum()
        gradient = (rows @ sample.x - rows.sum() * self.centre) / self.spread
        self.pull = np.abs(gradient) * self.penalised


def _glm_path(
    problem: GeneralisedProblem, roles: Roles, most: float, alphas: np.ndarray | None
) -> Knots:
    _glum()  # its threads can be limited only once it is loaded
    # Each solution is checked by its gradient, so the solver's own doubts add nothing.
    warnings.filterwarnings("ignore", module=r"glum\.")
    fit = _Solution(problem, roles)
    if alphas is None:
        least = 1e-2 if problem.baseline.wide else 1e-3
        alphas = fit.largest * np.geomspace(1, least, _GRID if fit.largest else 1)
    knots: list[tuple[float, np.ndarray, float]] = []
    ending: Ending = "complete"
    # When cores are busy, OpenMP's threads spend far longer waiting than working.
    with threadpool_limits(1, "openmp"):
        for alpha in alphas:
            if alpha < fit.largest and not fit.descend(alpha) and knots:
                ending = "failed"
                break
            slopes = fit.slopes / fit.spread
            knots.append((fit.level - slopes @ fit.centre, slopes, fit.deviance))
            if fit.deviance < _SATURATED * problem.null.deviance:
                break
            if np.count_nonzero(slopes[fit.penalised]) >= most:
                ending = "cut"
                break
    intercepts, coefficients, deviances = map(np.array, zip(*knots, strict=True))
    used = np.flatnonzero(coefficients.any(axis=0))
    return Knots(
        alphas=alphas[: len(knots)],
        columns=used,
        coefficients=coefficients[:, used],
        spreads=fit.spread[used],
        intercepts=intercepts,
        deviances=deviances,
        ending=ending,
    )


def _glum() -> Any:
    return require("glum", "glm-lasso")


def _solver(family: Family, **options: Any) -> Any:
    glum = _glum()
    links = {"probit": _probit(glum), "inverse": glum.TweedieLink(2)}
    # glum's theta is the reciprocal of ours.
    return glum.GeneralizedLinearRegressor(
        family=glum.NegativeBinomialDistribution(1 / family.theta) if family.theta else family.name,
        link=links.get(family.link, family.link),
        l1_ratio=1,
        check_input=False,
        **options,
    )


@cache
def _probit(glum: Any) -> Any:
    from scipy.special import ndtr, ndtri

    def density(eta: np.ndarray) -> np.ndarray:
        return np.exp(-eta * eta / 2) / math.sqrt(2 * math.pi)

    class Probit(glum.Link):
        link = staticmethod(ndtri)
        derivative = staticmethod(lambda mean: 1 / density(ndtri(mean)))
        inverse = staticmethod(lambda eta: np.clip(ndtr(eta), 1e-15, 1 - 1e-15))
        inverse_derivative = staticmethod(density)
        inverse_derivative2 = staticmethod(lambda eta: -eta * density(eta))

    return Probit()
