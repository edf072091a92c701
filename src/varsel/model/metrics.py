"""How well predictions match a sample's response, in the terms that each field expects."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from varsel.errors import InputError
from varsel.estimate import Estimate
from varsel.families import Family
from varsel.sample import Sample
from varsel.terms import Terms

LABELS = {
    "rmse": "RMSE",
    "mae": "MAE",
    "auc": "AUC",
    "brier": "Brier score",
    "log_loss": "log loss",
    "accuracy": "accuracy",
    "c_index": "C index",
    "calibration_slope": "calibration slope",
    "calibration_intercept": "calibration intercept",
    "calibration_in_the_large": "calibration in the large",
}
_LEAST_CHANCE = float(np.finfo(float).eps)


def metrics(
    family: Family, sample: Sample, eta: np.ndarray, predicted: np.ndarray
) -> dict[str, float]:
    """`eta` has the offset. `predicted` has a column for each class, or a single one."""
    found = _BY_RESPONSE[family.response](sample, predicted) | family.metrics(sample, eta)
    if family.response != "classes":
        found |= _calibration(family, sample, eta if eta.ndim == 1 else eta.mean(axis=1))
    return {name: float(value) for name, value in found.items()}


def weights_of(sample: Sample) -> np.ndarray:
    """How many responses each row stands for."""
    weights = np.ones(len(sample)) if sample.weights is None else sample.weights
    return weights if sample.trials is None else weights * sample.trials


def roc(y: np.ndarray, chance: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The false and true positive rates as the threshold falls. `y` is the share of events."""
    level = np.unique(-chance, return_inverse=True)[1]
    false, true = (np.append(0, np.bincount(level, weights * side)).cumsum() for side in (1 - y, y))
    with np.errstate(invalid="ignore"):
        return false / false[-1], true / true[-1]


def refitted(family: Family, sample: Sample, eta: np.ndarray, slope: bool) -> Estimate:
    """The family fitted to a linear predictor, with its slope free or else held at 1."""
    own = eta if sample.offset is None else eta - sample.offset
    rows = replace(sample, x=own[:, None], offset=sample.offset if slope else eta, intercept=True)
    problem = family.problem_class().of(rows, Terms.numeric(["eta"]), family=family)
    return problem.estimate((0,) * slope)


def _numbers(sample: Sample, predicted: np.ndarray) -> dict[str, float]:
    errors, weights = sample.y - predicted[:, 0], weights_of(sample)
    return {
        "rmse": math.sqrt(np.average(errors**2, weights=weights)),
        "mae": np.average(abs(errors), weights=weights),
    }


def _events(sample: Sample, predicted: np.ndarray) -> dict[str, float]:
    y, chance, weights = sample.y, predicted[:, 0], weights_of(sample)
    false, true = roc(y, chance, weights)
    kept = chance.clip(_LEAST_CHANCE, 1 - _LEAST_CHANCE)
    return {
        "auc": float(np.trapezoid(true, false)),
        "brier": np.average(y * (1 - chance) ** 2 + (1 - y) * chance**2, weights=weights),
        "log_loss": -np.average(y * np.log(kept) + (1 - y) * np.log1p(-kept), weights=weights),
    }


def _classes(sample: Sample, predicted: np.ndarray) -> dict[str, float]:
    own, weights = predicted[np.arange(len(sample)), sample.y.astype(int)], weights_of(sample)
    return {
        "accuracy": np.average(predicted.argmax(axis=1) == sample.y, weights=weights),
        "brier": np.average((predicted**2).sum(axis=1) - 2 * own + 1, weights=weights),
        "log_loss": -np.average(np.log(np.maximum(own, _LEAST_CHANCE)), weights=weights),
    }


_BY_RESPONSE: dict[str, Callable[[Sample, np.ndarray], dict[str, float]]] = {
    "number": _numbers,
    "binary": _events,
    "ordered": _classes,
    "classes": _classes,
    "survival": lambda sample, predicted: {},
}


def _calibration(family: Family, sample: Sample, eta: np.ndarray) -> dict[str, float]:
    """The slope and intercept are fitted together. In the large, the slope is held at 1."""
    names = ["calibration_slope", "calibration_intercept", "calibration_in_the_large"]
    figures = [math.nan] * (3 if family.response in ("number", "binary") else 1)
    try:
        line = refitted(family, sample, eta, slope=True) if np.isfinite(eta).all() else None
        if line and len(line.slopes) and not line.trouble:
            figures[:2] = [line.slopes[0], line.coefficients[0]][: len(figures)]
        if line and len(figures) > 1:
            figures[2] = refitted(family, sample, eta, slope=False).coefficients[0]
    except InputError:  # the response does not vary on these rows
        pass
    return dict(zip(names, figures, strict=False))
