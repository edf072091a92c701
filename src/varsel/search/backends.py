"""Which tree, scorer, penalised path and folds serve each kind of problem.

Each is named as "module:attribute" under `varsel.search`, and is imported when it is first used.
A kind of problem takes what it does not name from the class that it extends, and a wrapper takes it
from the ordinary problem that it stands for.
"""

import pkgutil
from functools import partial
from typing import Any, Literal

from varsel.model.problem import Problem
from varsel.model.wrapper import Wrapper

Part = Literal["tree", "scorer", "path", "folds"]

_ANY = {"tree": "exact.tree:ScoreTree", "scorer": "stepwise.scorer:RefitScorer"}
_SQUARES = {"tree": "exact.gaussian:GaussianTree", "scorer": "stepwise.gaussian:GaussianScorer.of"}

BACKENDS: dict[str, dict[str, str]] = {
    "Problem": _ANY | {"path": "lasso.tracers:QuadraticTracer", "folds": "validation:split_folds"},
    "LinearProblem": {
        **_SQUARES,
        "path": "lasso.tracers:LeastSquaresTracer",
        "folds": "validation:merged_folds",
    },
    "WaldProblem": _ANY,
    "LeastSquaresWald": _SQUARES,
    "LeastSquaresRobust": _SQUARES,
    "EstimatesProblem": _SQUARES,
    "GeneralisedProblem": {
        "tree": "exact.likelihood.tree:LikelihoodTree",
        "scorer": "stepwise.likelihood:LikelihoodScorer",
        "path": "lasso.tracers:GeneralisedTracer",
    },
    "FreeThetaProblem": {
        "tree": "exact.likelihood.theta:FreeThetaTree",
        "scorer": "stepwise.likelihood:FreeThetaScorer",
    },
    "LogitProblem": {
        "tree": "exact.logits.tree:LogitTree",
        "scorer": "stepwise.logits:LogitScorer",
        "path": "lasso.tracers:LikelihoodTracer",
    },
    "CoxProblem": {"path": "lasso.tracers:CoxTracer"},
}


def backend(problem: Problem, part: Part) -> Any:
    for kind in type(problem).__mro__:
        if kind is Wrapper:
            return partial(_of_ordinary, part)
        if name := BACKENDS.get(kind.__name__, {}).get(part):
            return pkgutil.resolve_name(f"varsel.search.{name}")
    raise TypeError(f"{problem!r} is not a Problem.")


def _of_ordinary(part: Part, problem: Wrapper, *arguments: object) -> Any:
    return backend(problem.ordinary, part)(problem.ordinary, *arguments)
