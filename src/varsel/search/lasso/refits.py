"""The unpenalised fit of the terms at each knot of a path."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from varsel.model.problem import Problem
from varsel.search.lasso.lars import Knots
from varsel.search.outcome import Scored
from varsel.search.stepwise.gaussian import GaussianScorer
from varsel.terms import Subset


class Refits(Sequence[Scored]):
    """The fits can cost more than the path, so they are made only when one is read."""

    def __init__(self, problem: Problem, knots: Knots) -> None:
        terms, used = problem.terms, np.count_nonzero(knots.coefficients, axis=2) > 0
        owners, known = terms.owner[knots.columns], dict[bytes, Subset]()
        for row in used:
            if (key := row.tobytes()) not in known:
                known[key] = terms.with_parents((*problem.forced, *owners[row].tolist()))
        self._problem, self.subsets = problem, [known[row.tobytes()] for row in used]

    def __len__(self) -> int:
        return len(self.subsets)

    def __getitem__(self, place: Any) -> Any:
        return self._models[place]

    @cached_property
    def _models(self) -> list[Scored]:
        problem, distinct = self._problem, set(self.subsets)
        if not problem.least_squares or len(distinct) < 3:
            scores = {subset: problem.score(subset) for subset in distinct}
            return [Scored(subset, *scores[subset]) for subset in self.subsets]
        # Neighbouring knots differ by a few terms, so one basis follows the path.
        columns = problem.terms.columns(set().union(*distinct))
        starts = np.searchsorted(columns, problem.terms.starts)
        scorer = GaussianScorer(problem.triangle.reindexed(columns), starts)
        return [scorer.visit(subset) for subset in self.subsets]
