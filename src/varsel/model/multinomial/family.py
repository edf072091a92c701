"""The multinomial family. Each linear predictor is the log-odds of a class against the first."""

import numpy as np

from varsel.model.logits.family import Classes


class Multinomial(Classes):
    problem = "varsel.model.multinomial.problem:MultinomialProblem"
    response = "classes"
    parallel = False
    description = "a multinomial logistic regression"

    def predictors(self, classes: tuple[str, ...]) -> tuple[str, ...]:
        return classes[1:]

    def probabilities(self, eta: np.ndarray) -> np.ndarray:
        logits = np.column_stack([np.zeros(len(eta)), eta])
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)
