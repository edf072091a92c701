"""A fit's link to the rows that it came from. It is never saved."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from varsel.errors import InputError

if TYPE_CHECKING:
    from varsel.estimate import Estimate
    from varsel.model.problem import Problem
    from varsel.sample import Sample


class Training(NamedTuple):
    problem: Problem
    estimate: Estimate
    """Its columns are the problem's."""
    positions: np.ndarray | None
    """Where each row stands in the user's data, if some were left out or moved."""


class Rows(NamedTuple):
    problem: Problem
    sample: Sample
    """With only the columns that have coefficients."""
    eta: np.ndarray
    """The fitted linear predictor, with the offset."""
    positions: np.ndarray


def recall(training: Training | None) -> Rows | None:
    """The rows, if there are any and they have not changed: they may be the user's own arrays."""
    if training is None or training.problem.sample is None:
        return None
    problem, estimate, positions = training
    sample = replace(training.problem.sample, x=training.problem.sample.x[:, estimate.columns])
    eta = estimate.at(sample)
    deviance, null = problem.deviances(eta, sample).sum(), problem.baseline.null_deviance
    rounding = 1e-9 * null + 2 * math.sqrt(problem.triangle.residual_floor * null)
    if not math.isclose(deviance, estimate.deviance, rel_tol=1e-5, abs_tol=rounding):
        return None
    return Rows(problem, sample, eta, np.arange(len(eta)) if positions is None else positions)


def require_rows(training: Training | None, purpose: str) -> Rows:
    if rows := recall(training):
        return rows
    raise InputError(
        f"{purpose} needs the rows that the model was fitted to, and it was loaded or streamed, "
        "or they have changed. Fit it again from data in memory."
    )
