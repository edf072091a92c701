"""The ordinal family. Each linear predictor is the log-odds of lying above one class."""

from typing import Any

import numpy as np
import scipy

from varsel.estimate import Estimate
from varsel.model.logits.family import Classes, plain_columns
from varsel.sample import Sample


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

    def in_statsmodels(self, api: Any, x: Any, y: Any, sample: Sample, estimate: Estimate) -> Any:
        from statsmodels.miscmodels.ordinal_model import OrderedModel

        model = OrderedModel(y, plain_columns(x, sample), sample.offset, distr="logit")
        thresholds = -estimate.coefficients[: estimate.intercepts]
        start = [*estimate.slopes, thresholds[0], *np.log(np.diff(thresholds))]
        return model.fit(np.array(start), method="bfgs", disp=False)
