"""The ordinal family. Each linear predictor is the log-odds of lying above one class."""

import numpy as np
import scipy

from varsel.model.logits.family import Classes


class Ordinal(Classes):
    problem = "varsel.model.ordinal.problem:OrdinalProblem"
    response = "ordered"
    parallel = True
    label = "ordinal, proportional odds"
    description = "a proportional-odds model"

    def predictors(self, classes: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(f"above {name}" for name in classes[:-1])

    def probabilities(self, eta: np.ndarray) -> np.ndarray:
        # As a product, a small probability keeps its digits.
        chances = np.ones((len(eta), eta.shape[1] + 1))
        chances[:, 1:] *= scipy.special.expit(eta)
        chances[:, :-1] *= scipy.special.expit(-eta)
        chances[:, 1:-1] *= np.abs(np.expm1(np.diff(eta, axis=1)))
        return chances
