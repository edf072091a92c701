"""How a fitted node of a generalised linear model gets the quadratics that it is handed over on."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from varsel.model.glm.minorant import Box, Quadratic, coefficients, enclose, predictions
from varsel.model.glm.problem import GeneralisedProblem
from varsel.search.exact.incumbents import Incumbents
from varsel.search.exact.likelihood.handover import Handover, favourite, lost_rank
from varsel.search.exact.rules import OUT
from varsel.search.exact.tree import Branch, Task
from varsel.terms import Subset

_BAND = 1.4
"""Sizes share a quadratic while their slack is within this multiple of the favourite's."""

_HARMLESS = 0.1
"""The fading up to which damping costs too little for bands to pay."""


@dataclass(frozen=True)
class FittedNode:
    """A task, and the fit of its largest model. A size's slack is its limit less that fit's."""

    problem: GeneralisedProblem
    incumbents: Incumbents
    task: Task
    eta: np.ndarray
    deviance: float
    root: np.ndarray
    """The fit's root of the inverse Hessian, with a column for each row of `Observations.x`."""
    fading: float
    """The square of how far a typical row's log curvature can fall, for each unit of slack."""

    def favourite(self) -> Subset | None:
        """The model that the usual approximation likes best. It is fitted if it seems to win."""
        incumbents, usual = self.incumbents, Box.at(self.problem, self.eta).quadratic(self.eta)
        if incumbents.by_size or usual is None:
            return None
        best = favourite(usual.triangle, self.task, self.deviance, incumbents)
        if best is not None:
            rss, rank = usual.triangle.score(self.problem.terms.columns(best))
            if rss + usual.constant <= incumbents.limits[rank + usual.triangle.intercept]:
                incumbents.consider(best)
        return best

    def handed_over(self, best: Subset | None, most_fading: float) -> list[Branch] | None:
        """The node's work, with the sizes near `best` on the Gaussian tree, if that can be done."""
        problem, incumbents, bounds = self.problem, self.incumbents, self.task.bounds
        slack = np.where(bounds <= incumbents.limits, incumbents.limits - self.deviance, -np.inf)
        near = slack > -np.inf
        if best is not None:
            size = problem.triangle.score(problem.terms.columns(best))[1] + problem.data.intercept
            near &= slack <= max(_BAND * slack[size], _HARMLESS / self.fading)
        reach = slack[near].max(initial=0)
        if not 0 < reach * self.fading < most_fading:
            return None
        columns = np.flatnonzero(self.task.state[problem.terms.owner] != OUT)
        found = enclose(Box.at(problem, self.eta), columns, self.root, self.deviance, reach)
        if found is None:
            return None
        box, quadratic = found
        if best is not None and reach * self.fading > _HARMLESS:
            quadratic = self._towards(best, box, quadratic)

        rest, task = (replace(self.task, bounds=np.where(m, np.inf, bounds)) for m in (near, ~near))
        lost, culprits = lost_rank(quadratic.triangle, task.state, incumbents)
        if lost < 0:
            return None
        if culprits:
            return [rest, *task.branched(culprits[0])]
        fit = partial(coefficients, problem, quadratic.triangle)
        return [rest, Handover(task, *quadratic, lost, fit, incumbents).start()]

    def _towards(self, subset: Subset, box: Box, quadratic: Quadratic) -> Quadratic:
        """The minorant that is closest near this model, whose rivals are hardest to rule out."""
        target = predictions(self.problem, quadratic, self.problem.terms.columns(subset))
        # A row that keeps little curvature would promise false gains away from its best fit.
        centre = self.eta + box.damping(self.eta) * (target - self.eta)
        return box.quadratic(np.clip(centre, box.low, box.high)) or quadratic
