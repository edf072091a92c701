"""Which tree, scorer and penalised path serve each kind of problem.

Each is named as "module:attribute" under `varsel.search`, and is imported when it is first used.
A kind of problem takes what it does not name from the class that it extends.
"""

import pkgutil
from typing import Any, Literal

from varsel.model.problem import Problem

BACKENDS: dict[str, dict[str, str]] = {
    "Problem": {},
    "LinearProblem": {
        "tree": "exact.gaussian:GaussianTree",
    },
    "GeneralisedProblem": {
        "tree": "exact.likelihood.tree:LikelihoodTree",
    },
}


def backend(problem: Problem, part: Literal["tree", "scorer", "path"]) -> Any:
    kinds = (BACKENDS.get(kind.__name__, {}) for kind in type(problem).__mro__)
    return pkgutil.resolve_name(f"varsel.search.{next(k[part] for k in kinds if part in k)}")
