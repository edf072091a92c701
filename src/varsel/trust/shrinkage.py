"""Uniform shrinkage: one factor on every slope, with the intercept fitted again."""

from dataclasses import replace

import numpy as np

from varsel.model.metrics import refitted
from varsel.search.outcome import Outcome
from varsel.selection.result import Selection
from varsel.trust.study import Study


def uniformly_shrunken(study: Study, outcome: Outcome, factor: float) -> Selection:
    problem, chosen = study.problem.fitted, outcome.penalised or study.estimate(outcome.chosen)
    sample, slopes = problem.rows("Shrinkage"), factor * chosen.slopes
    eta = sample.x[:, chosen.columns] @ slopes + (0 if sample.offset is None else sample.offset)
    level = refitted(problem.family, sample, eta, slope=False)
    intercepts = level.coefficients[:1] if chosen.intercept else np.zeros(1)
    estimate = problem.estimate_at(chosen.columns, intercepts, slopes[:, None], level.deviance)
    model = next(model for model in outcome.models if model.subset == outcome.chosen)
    shrunken = Outcome(
        chosen=outcome.chosen,
        models=[model],
        criterion=outcome.criterion,
        method=f"{outcome.method}, with its slopes multiplied by {factor:.3f}",
        penalised=replace(estimate, notes=()),
    )
    return Selection.of(study.search, study.problem, study.design, outcome=shrunken).without_rows()
