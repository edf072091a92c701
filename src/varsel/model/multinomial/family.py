"""The multinomial family. Each linear predictor is the log-odds of a class against the first."""

from typing import Any

import numpy as np

from varsel.estimate import Estimate
from varsel.model.logits.family import Classes, plain_columns
from varsel.sample import Sample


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

    def in_statsmodels(self, api: Any, x: Any, y: Any, sample: Sample, estimate: Estimate) -> Any:
        start = estimate.coefficients.reshape(-1, estimate.per_column).ravel("F")
        return api.MNLogit(y, plain_columns(x, sample, intercept=True)).fit(start, disp=False)
