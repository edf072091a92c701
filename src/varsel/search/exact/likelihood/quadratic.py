"""How a fitted node of a generalised linear model gets the quadratics that it is handed over on."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from varsel.linalg import Triangle
from varsel.linalg.dense import inverse
from varsel.model.glm.minorant import Box, Quadratic, coefficients, enclose, predictions
from varsel.model.glm.problem import GeneralisedProblem
from varsel.search.exact.incumbents import Incumbents
from varsel.search.exact.likelihood.handover import Handover, favourite, lost_rank
from varsel.search.exact.rules import OUT
from varsel.search.exact.tree import Branch, Task
from varsel.search.outcome import Scored
from varsel.terms import Subset

_BAND, _SHORTFALL = 1.2, 10
"""Sizes share a quadratic while their slack is within these multiples of the favourite's own
slack and shortfall. Far from a close contest, a loose quadratic will do."""

_FEW_TERMS = 4
"""A contest is clear while all that the favourite lacks would pay for fewer terms than this."""

_HARMLESS = 0.05
"""The fading up to which damping costs too little for bands to pay."""


@dataclass(frozen=True)
class FittedNode:
    """A task, and the fit of its largest model. A size's slack is its limit less that fit's."""

    problem: GeneralisedProblem
    incumbents: Incumbents
    task: Task
    eta: np.ndarray
    deviance: float
    columns: np.ndarray
    """The fit's rows of `Observations.x`, with the intercept first."""
    root: np.ndarray
    """The fit's root of the inverse Hessian, with a column for each row of `Observations.x`."""
    fading: float
    """The square of how far a typical row's log curvature can fall, for each unit of slack."""

    def favourite(self) -> tuple[Scored, float] | None:
        """The model that the usual approximation likes best, and by how much it misses its limit.

        It is fitted if it seems to win.
        """
        incumbents, triangle = self.incumbents, self._usual_triangle()
        best = None if incumbents.by_size else favourite(triangle, self.task, incumbents)
        if best is None:
            return None
        if best.deviance <= incumbents.limits[best.rank]:
            incumbents.consider(best.subset)
        return best, max(best.deviance - incumbents.limits[best.rank], 0)

    def clear_cut(self, best: Scored) -> bool:
        """Whether this model's terms are all sure to stay, and the others gain little together."""
        limits, terms = self.incumbents.limits, self.problem.terms
        slack, price = limits[best.rank] - self.deviance, limits[best.rank - 1] - limits[best.rank]
        columns = np.intersect1d(terms.columns(best.subset), self.columns)
        walds = self.task.hint[columns] ** 2 / (self.root[:, columns] ** 2).sum(axis=0)
        each = np.bincount(terms.owner[columns], walds, len(terms))[list(best.subset)]
        return bool(slack < _FEW_TERMS * price and (each > slack + price).all())

    def handed_over(
        self, favoured: tuple[Scored, float] | None, most_fading: float
    ) -> list[Branch] | None:
        """The node's work, with the sizes near its favourite on the Gaussian tree, if possible."""
        problem, incumbents, bounds = self.problem, self.incumbents, self.task.bounds
        slack = np.where(bounds <= incumbents.limits, incumbents.limits - self.deviance, -np.inf)
        near = slack > -np.inf
        if favoured:
            best, shortfall = favoured
            band = _BAND * slack[best.rank] + _SHORTFALL * shortfall
            near &= slack <= max(band, _HARMLESS / self.fading)
        reach = slack[near].max(initial=0)
        if not 0 < reach * self.fading < most_fading:
            return None
        columns = np.flatnonzero(self.task.state[problem.terms.owner] != OUT)
        found = enclose(Box.at(problem, self.eta), columns, self.root, self.deviance, reach)
        if found is None:
            return None
        box, quadratic = found
        if favoured:
            quadratic = self._towards(favoured[0].subset, box, quadratic)

        rest, task = (replace(self.task, bounds=np.where(m, np.inf, bounds)) for m in (near, ~near))
        lost, culprits = lost_rank(quadratic.triangle, task.state, incumbents)
        if lost < 0:
            return None
        if culprits:
            return [rest, *task.branched(culprits[0])]
        fit = partial(coefficients, problem, quadratic.triangle)
        return [rest, Handover(task, *quadratic, lost, fit, incumbents).start()]

    def _usual_triangle(self) -> Triangle:
        """The undamped quadratic, from the fit's own Hessian. Redundant columns are left empty."""
        own, first = self.problem.triangle, int(self.problem.data.intercept)
        held = self.columns[first:]
        upper = inverse(self.root[first:, held].T)
        matrix = np.zeros((len(own.means), len(own.means)))
        matrix[np.ix_(held, held)], matrix[held, -1] = upper, upper @ self.task.hint[held]
        matrix[-1, -1] = self.deviance**0.5
        return replace(own, matrix=matrix, independent=len(held) == len(matrix) - 1)

    def _towards(self, subset: Subset, box: Box, quadratic: Quadratic) -> Quadratic:
        """The minorant that is closest near this model, whose rivals are hardest to rule out."""
        target = predictions(self.problem, quadratic, self.problem.terms.columns(subset))
        # A row that keeps little curvature would promise false gains away from its best fit.
        centre = self.eta + box.damping(self.eta) * (target - self.eta)
        return box.quadratic(np.clip(centre, box.low, box.high)) or quadratic
