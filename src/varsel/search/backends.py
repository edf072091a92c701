"""Which tree, scorer, penalised path and folds serve each kind of problem.

Each is named as "module:attribute" under `varsel.search`, and is imported when it is first used.
A kind of problem takes what it does not name from the class that it extends.
"""

import pkgutil
from typing import Any, Literal

from varsel.model.problem import Problem

_WALD = {"tree": "exact.gaussian:GaussianTree", "scorer": "stepwise.gaussian:WaldScorer"}

BACKENDS: dict[str, dict[str, str]] = {
    "Problem": {
        "tree": "exact.tree:ScoreTree",
        "scorer": "stepwise.scorer:RefitScorer",
        "path": "lasso.tracers:Tracer",
        "folds": "validation:split_folds",
    },
    "LinearProblem": {
        "tree": "exact.gaussian:GaussianTree",
        "scorer": "stepwise.gaussian:GaussianScorer.of",
        "path": "lasso.tracers:LeastSquaresTracer",
        "folds": "validation:merged_folds",
    },
    "Wrapper": {"path": "lasso.tracers:inner_tracer"},
    "LeastSquaresWald": _WALD,
    "EstimatesProblem": _WALD,
    "GeneralisedProblem": {
        "tree": "exact.likelihood.tree:LikelihoodTree",
        "scorer": "stepwise.likelihood:LikelihoodScorer",
        "path": "lasso.tracers:LikelihoodTracer",
    },
    "FreeThetaProblem": {
        "tree": "exact.likelihood.theta:FreeThetaTree",
        "scorer": "stepwise.likelihood:FreeThetaScorer",
    },
}


def backend(problem: Problem, part: Literal["tree", "scorer", "path", "folds"]) -> Any:
    kinds = (BACKENDS.get(kind.__name__, {}) for kind in type(problem).__mro__)
    return pkgutil.resolve_name(f"varsel.search.{next(k[part] for k in kinds if part in k)}")
