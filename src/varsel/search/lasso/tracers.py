"""How each kind of problem poses its deviance for a penalised path."""

import math
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from varsel.errors import InputError
from varsel.estimate import Estimate
from varsel.linalg import Triangle, qr_upper
from varsel.sample import Sample
from varsel.search.lasso.lars import Knots, lars
from varsel.search.lasso.tracer import Posed, Tracer, class_contrasts, standardiser

if TYPE_CHECKING:  # other models' paths need not load its kernels
    from varsel.model.cox.problem import CoxProblem

# On a triangle of up to this many entries, a fold's exact path is quicker than its grid.
_SMALL = 40_000


class QuadraticTracer(Tracer):
    """For any model, the path of the quadratic approximation to the full model's deviance."""

    approximate = True

    def pose(self) -> Posed:
        full, root = self._quadratic
        first, each = full.intercepts, full.per_column
        x = np.zeros((len(root) - first, each, len(self.groups.spreads)))
        x[:, :, full.columns] = root[first:, first:].reshape(len(x), -1, each).swapaxes(1, 2)
        z = self.groups.columns(x.reshape(len(x) * each, -1)).reshape(len(x), each, -1)
        # The quadratic has one linear predictor, with a column for each of the model's slopes.
        z = (z.swapaxes(1, 2) @ class_contrasts(each)).reshape(len(x), -1)
        return _squares(z, root[first:, first:] @ full.slopes, full.deviance)._replace(copies=each)

    def estimate(self, knots: Knots, knot: int) -> Estimate:
        full, root = self._quadratic
        used, first = knots.coefficients[knot].any(axis=1), full.intercepts
        slopes = np.zeros((len(self.groups.spreads), full.per_column))
        slopes[knots.columns] = knots.coefficients[knot]
        change = root[:first, first:] @ (slopes[full.columns].ravel() - full.slopes)
        levels = full.centred_coefficients[:first] - np.linalg.solve(root[:first, :first], change)
        values, centre = np.append(levels, slopes[knots.columns[used]]), self.triangle.means.copy()
        centre[full.columns] = full.centre
        columns, deviance = knots.columns[used], knots.deviances.item(knot)
        estimate = replace(
            Estimate.point(columns, values, full.intercept, deviance),
            centre=centre[columns],
            predictors=full.predictors,
            parallel=full.parallel,
            arrays=full.arrays,
        )
        return self.problem.with_effects(estimate)

    @cached_property
    def _quadratic(self) -> tuple[Estimate, np.ndarray]:
        """The full model, and the triangle of its information, which has the intercepts first."""
        if (everything := self.problem.everything) is None:
            raise InputError(
                "For this kind of model a penalised path needs more rows than columns. "
                "Use forward selection."
            )
        full = self.problem.estimate(everything)
        return full, qr_upper(np.linalg.inv(full.information_root))


class LikelihoodTracer(Tracer):
    """The path of a model that has `derivatives`."""

    def pose(self) -> Posed:
        problem, null = self.problem, self.problem.estimate(())
        contrasts, ones = class_contrasts(null.per_column), int(self.triangle.intercept)
        z = self.groups.columns(problem.rows("A penalised path").x, self.triangle.means, ones)
        levels = null.coefficients if null.intercepts == len(contrasts) else 0 * contrasts[0]
        start = np.linalg.solve(contrasts, levels)[None][:ones]
        if len(contrasts) == 1:
            return Posed(z, problem.derivatives, start)

        def derivatives(eta: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
            deviance, slope, curvature = problem.derivatives(contrasts @ eta)
            return (
                deviance,
                contrasts.T @ slope,
                contrasts.T @ np.tensordot(contrasts.T, curvature, 1),
            )

        return Posed(z, derivatives, start)

    def estimate(self, knots: Knots, knot: int) -> Estimate:
        slopes, deviance = knots.coefficients[knot], knots.deviances.item(knot)
        used = slopes.any(axis=1)
        return self.problem.estimate_at(
            knots.columns[used], knots.intercepts[knot], slopes[used], deviance
        )


class CoxTracer(LikelihoodTracer):
    problem: "CoxProblem"

    @cached_property
    def triangle(self) -> Triangle:
        """No constant changes the partial likelihood, so the columns are centred."""
        return standardiser(self.problem.sample, True)

    def errors(self, knots: Knots, test: Sample) -> np.ndarray:
        """They differ by what the test rows add to the deviance of the training rows."""
        problem, held = self.problem, self.problem.held_out
        if held is None:
            return super().errors(knots, test)
        etas = knots.predictors(held.together)
        solver, shift = held.likelihood.at(etas[0]), held.likelihood.data.offset
        added = [solver.fit_offset(shift + eta).deviance for eta in etas] - knots.deviances
        return problem.deviance_of(self.estimate(knots, 0), test) + added - added[0]


class GeneralisedTracer(LikelihoodTracer):
    def errors(self, knots: Knots, test: Sample) -> np.ndarray:
        """Each row has a deviance of its own, so one call serves all the knots."""
        etas = knots.predictors(test)
        rows = replace(test, x=test.x[:, :0]).take(np.tile(np.arange(len(test)), len(etas)))
        return self.problem.deviances(etas.ravel(), rows).reshape(etas.shape).sum(axis=1)


class LeastSquaresTracer(LikelihoodTracer):
    """The triangle stands in for the rows."""

    @cached_property
    def triangle(self) -> Triangle:
        return self.problem.triangle

    def pose(self) -> Posed:
        matrix = self.triangle.matrix
        return _squares(self.groups.columns(matrix), matrix[:, -1], self.triangle.residual_floor)

    def errors(self, knots: Knots, test: Sample) -> np.ndarray:
        return self.problem.deviances(knots.predictors(test), test).sum(axis=1)

    def at(self, alphas: np.ndarray) -> Knots:
        exact = self.exact(math.inf) if self.triangle.matrix.size <= _SMALL else None
        return exact.at(alphas) if exact else super().at(alphas)

    def exact(self, most: float) -> Knots | None:
        terms, forced = self.problem.terms, self.problem.forced
        whole = {*terms.parents, *np.flatnonzero(np.diff(terms.starts) > 1).tolist()}
        if self.l1 < 1 or not whole.issubset(forced):
            return None
        return lars(self.triangle, terms.columns(forced), terms.tie_rank[terms.owner], most)


def _squares(z: np.ndarray, target: np.ndarray, least: float) -> Posed:
    curvature = np.ones((1, 1, len(z)))

    def derivatives(eta: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        errors = eta - target
        return least + float(errors[0] @ errors[0]), errors, curvature

    return Posed(z, derivatives, np.zeros((0, 1)))
