"""The lasso's options, and the choice of its penalty."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from varsel.checks import check_count
from varsel.criteria import Baseline, Criterion
from varsel.errors import InputError
from varsel.model.linear import LinearProblem
from varsel.model.problem import Problem
from varsel.parallel import ordered_map
from varsel.search.lasso.knots import Knots, Roles
from varsel.search.lasso.lars import lars
from varsel.search.lasso.path import LassoPath
from varsel.search.outcome import Scored
from varsel.search.stepwise.gaussian import GaussianScorer
from varsel.search.ties import handicapped
from varsel.search.validation import (
    Choice,
    Fold,
    Measure,
    Validation,
    check_one_se,
    measure_named,
    simplest_within,
    size_limit,
    summarise,
)
from varsel.terms import Subset

# On wide data the path is traced to this many columns, and further if the choice is near its end.
# Held-out errors favour far larger models than criteria do.
_REACH, _VALIDATED_REACH = 50, 100
_WORTH_THREADS = 100_000  # entries of the triangle


@dataclass(frozen=True, kw_only=True)
class Lasso(Validation):
    """The lasso path on standardised columns, and one point on it.

    Each column of a factor is shrunk by itself. Forced terms are not shrunk.

    Parameters
    ----------
    criterion
        What chooses the penalty: a criterion's name, a penalty per parameter, "cv" or "holdout".
        The default is BIC, or extended BIC on wide data.
    one_se
        Choose the largest penalty within one standard error of the best cross-validated error.
    max_size
        The most terms in the chosen model, forced ones included.
    folds, holdout, seed
        The number of folds for "cv", the share of rows for "holdout", and the seed of both.
    ordered, gap
        Predict only later rows from earlier ones, leaving `gap` rows between them.
    """

    criterion: Choice = None
    one_se: bool = False
    max_size: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("max_size", self.max_size)
        if self.one_se:
            check_one_se(self.criterion)
        if measure_named(self.criterion) == "press":
            raise InputError('PRESS is not defined for the lasso. Use `criterion="cv"`.')

    def __call__(self, problem: Any) -> LassoPath:
        judge = self.judge("cv" if self.one_se else self.criterion, problem.baseline)
        max_size, roles = size_limit(self.max_size, problem), Roles.of(problem)
        reach = math.inf
        if problem.baseline.wide:
            reach = self.max_size or (_VALIDATED_REACH if isinstance(judge, Measure) else _REACH)
        while True:
            if isinstance(problem, LinearProblem):
                knots = lars(problem.triangle, roles, reach)
            else:
                from varsel.search.lasso.generalised import glm_path

                knots = glm_path(problem, roles, reach)
            models = _refits(problem, knots)
            used = np.count_nonzero(knots.coefficients, axis=1)
            if isinstance(judge, Measure):
                scores = self._held_out(problem, roles, knots, judge.name)
                losses = scores[judge.name]
            else:
                scores, losses = _scores(judge, problem.baseline, knots, used, models)
            eligible = np.flatnonzero([len(model.subset) <= max_size for model in models])
            best = eligible[losses[eligible].argmin()]
            if (
                knots.ending != "cut"
                or 2 * used[best] <= reach
                or len(models[-1].subset) >= max_size
            ):
                break
            reach *= 2
        if self.one_se:
            best = eligible[simplest_within(losses[eligible], eligible, scores["cv_se"][best])]
        return LassoPath(
            chosen=models[best].subset,
            models=models,
            criterion=judge if isinstance(judge, Criterion) else None,
            measure=judge.name if isinstance(judge, Measure) else None,
            method=f"the lasso, with its penalty chosen by {judge.label}"
            + " and the one-standard-error rule" * self.one_se,
            evaluated=len(models),
            notes=_notes(problem, knots, roles),
            alphas=knots.alphas,
            columns=knots.columns,
            coefficients=knots.coefficients,
            intercepts=knots.intercepts,
            standardised=knots.coefficients * knots.spreads,
            position=int(best),
            extra={"alpha": knots.alphas, "nonzero": used, **scores},
        )

    def _held_out(
        self, problem: Any, roles: Roles, knots: Knots, measure: str
    ) -> dict[str, np.ndarray]:
        """The errors at the path's penalties. Each fold is standardised and traced by itself."""
        if isinstance(problem, LinearProblem):
            threads = None if problem.triangle.matrix.size > _WORTH_THREADS else 1
            trace = partial(_fold_errors, roles, knots.alphas)
            folds = list(ordered_map(trace, self.triangles(measure, problem), threads=threads))
        else:
            from varsel.search.lasso.generalised import glm_errors

            splits = self.splits(measure, problem)
            folds = [(glm_errors(problem, roles, knots.alphas, s), len(s.test)) for s in splits]
        errors, counts = zip(*folds, strict=True)
        return summarise(measure, np.array(errors), np.array(counts))


def _fold_errors(roles: Roles, alphas: np.ndarray, fold: Fold) -> tuple[np.ndarray, int]:
    path = lars(fold.train, roles, least_alpha=alphas[-1])
    # BLAS's own threads would fight with those of the folds.
    predictions = np.einsum("kj,ij->ki", path.between(alphas), fold.test[:, path.columns])
    return ((fold.test[:, -1] - predictions) ** 2).sum(axis=1), fold.n


def _refits(problem: Problem, knots: Knots) -> list[Scored]:
    terms = problem.terms
    owners = terms.owner[knots.columns]
    subsets: list[Subset] = [
        terms.with_parents((*problem.forced, *owners[row != 0].tolist()))
        for row in knots.coefficients
    ]
    if not isinstance(problem, LinearProblem):
        scores = {subset: problem.score(subset) for subset in set(subsets)}
        return [Scored(subset, *scores[subset]) for subset in subsets]
    columns = terms.columns(set().union(*subsets))
    starts = np.searchsorted(columns, terms.starts)
    scorer = GaussianScorer(problem.triangle.reindexed(columns), starts)
    return [scorer.visit(subset) for subset in subsets]


def _scores(
    criterion: Criterion, baseline: Baseline, knots: Knots, used: np.ndarray, models: list[Scored]
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """The table's column for a criterion, and the losses. Each coefficient in use is one df."""
    deviances, ranks = knots.deviances, used + baseline.intercept
    if baseline.wide and not (baseline.gaussian and baseline.variance):
        # With no variance to measure it by, shrinkage would pass for noise: judge the refits.
        deviances, ranks = np.array([model[1:] for model in models]).T
        return {}, criterion.loss(handicapped(deviances, ranks), ranks, baseline)
    if baseline.gaussian and baseline.variance and criterion.likelihood:
        # Zou, Hastie and Tibshirani's form, in which the variance is taken as known.
        known = criterion.value(deviances, ranks, replace(baseline, convention="islr"))
        values = baseline.n * (known + math.log(2 * math.pi * baseline.variance))
    else:
        values = criterion.value(deviances, ranks, baseline)
    return {f"lasso_{criterion.name}": values}, criterion.sign * values


def _notes(problem: Problem, knots: Knots, roles: Roles) -> tuple[str, ...]:
    notes = []
    if np.bincount(problem.terms.owner[roles.penalised]).max(initial=0) > 1:
        notes.append(
            "The lasso does not treat a factor or other term of several columns whole: it shrinks "
            "each column by itself, so the reference level matters. The refit has the whole term."
        )
    if problem.terms.parents:
        notes.append("The lasso ignores marginality. The refit adds each interaction's parents.")
    if knots.ending == "failed":
        notes.append(
            f"The path ends at a penalty of {knots.alphas[-1]:.3g}: below it, no fit converged."
        )
    if knots.ending == "cut":
        notes.append("The path is cut short: it goes only as far as the choice needs.")
    return tuple(notes)
