"""The lasso's options, and the choice of its penalty."""

import math
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np

from varsel.criteria import Criterion, resolve
from varsel.errors import InputError
from varsel.model.problem import Problem
from varsel.options.paths import LassoOptions
from varsel.search.backends import backend
from varsel.search.lasso.lars import Knots, Roles
from varsel.search.outcome import Columns, Outcome, Path, Scored, Search
from varsel.search.ties import handicapped
from varsel.search.validation import (
    Fold,
    Measure,
    check_one_se,
    judge_of,
    measure_named,
    simplest_within,
    size_limit,
)

# On wide data the path is traced to this many columns, and further if the choice is near its end.
# Held-out errors favour far larger models than criteria do.
_REACH, _VALIDATED_REACH = 50, 100
_WORTH_THREADS = 100_000  # entries of the triangle


@dataclass(frozen=True, kw_only=True)
class Lasso(LassoOptions, Search):
    """The lasso path on standardised columns, and one point on it. Forced terms are not shrunk."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.one_se:
            check_one_se(self.criterion)
        if measure_named(self.criterion) == "press":
            raise InputError('PRESS is not defined for the lasso. Use `criterion="cv"`.')

    def __call__(self, problem: Problem) -> Outcome:
        judge = judge_of("cv" if self.one_se else self.criterion, self, problem)
        max_size, tracer = size_limit(self.max_size, problem), backend(problem, "path")(problem)
        terms, reach = problem.terms, math.inf
        threads = None if problem.triangle.matrix.size > _WORTH_THREADS else 1
        if problem.baseline.wide:
            reach = self.max_size or (_VALIDATED_REACH if isinstance(judge, Measure) else _REACH)
        while True:
            knots = tracer.trace(reach)
            active = [terms.owner[knots.columns[row != 0]].tolist() for row in knots.coefficients]
            models = tracer.refits([terms.with_parents((*problem.forced, *a)) for a in active])
            used = np.count_nonzero(knots.coefficients, axis=1)
            if isinstance(judge, Measure):
                scores = judge.columns(problem, partial(_fold_errors, knots.alphas), threads)
                losses = scores[judge.name]
            else:
                scores, losses = _scores(judge, problem, knots, used, models)
            eligible = np.flatnonzero([len(model.subset) <= max_size for model in models])
            best = eligible[losses[eligible].argmin()]
            ample = 2 * used[best] <= reach or len(models[-1].subset) >= max_size
            if knots.ending != "cut" or ample:
                break
            reach *= 2
        if self.one_se:
            best = eligible[simplest_within(losses[eligible], eligible, scores["cv_se"][best])]
        names = [terms.column_names[column] for column in knots.columns]
        return Outcome(
            chosen=models[best].subset,
            models=models,
            criterion=judge if isinstance(judge, Criterion) else None,
            measure=judge.name if isinstance(judge, Measure) else None,
            method=f"{tracer.method}, with its penalty chosen by {judge.label}"
            + " and the one-standard-error rule" * self.one_se,
            evaluated=len(models),
            notes=_notes(problem, knots, tracer.roles),
            position=int(best),
            figures={"alpha": knots.alphas, "nonzero": used, **scores},
            path=Path(
                steps=partial(_steps, np.array(names), knots.coefficients != 0),
                alphas=knots.alphas,
                standardised=dict(zip(names, (knots.coefficients * knots.spreads).T, strict=True)),
            ),
            penalised=tracer.estimate(knots, best),
        )


def _fold_errors(alphas: np.ndarray, fold: Fold) -> np.ndarray:
    """Each fold is standardised and traced by itself. A path that ends early keeps its last fit."""
    tracer = backend(fold.train, "path")(fold.train)
    errors = tracer.errors(tracer.trace(alphas=alphas), fold.test)
    return np.pad(errors, (0, len(alphas) - len(errors)), "edge")


def _scores(
    criterion: Criterion, problem: Problem, knots: Knots, used: np.ndarray, models: list[Scored]
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """The table's column for a criterion, and the losses. Each coefficient in use is one df."""
    baseline = problem.baseline
    deviances, ranks = knots.deviances, used + baseline.intercept
    unsure = baseline.wide or (baseline.crowded and criterion == resolve(None, baseline))
    if unsure and not (baseline.gaussian and problem.variance):
        # With no sure variance to measure it by, shrinkage would pass for noise: judge the refits.
        deviances, ranks = np.array([model[1:] for model in models]).T
        return {}, criterion.loss(handicapped(deviances, ranks), ranks, baseline)
    if baseline.gaussian and baseline.variance and criterion.likelihood:
        # Zou, Hastie and Tibshirani's form, in which the variance is taken as known.
        known = criterion.value(deviances, ranks, replace(baseline, convention="islr"))
        values = baseline.n * (known + math.log(2 * math.pi * baseline.variance))
    else:
        values = criterion.value(deviances, ranks, baseline)
    return {f"lasso_{criterion.name}": values}, criterion.sign * values


def _steps(names: np.ndarray, used: np.ndarray) -> Columns:
    """One row for each knot, with the columns that have entered or left since the last."""
    actions, terms = ["start"], [""]
    for before, after in pairwise(used):
        changes = {"add": names[after & ~before], "drop": names[before & ~after]}
        actions.append("; ".join(action for action in changes if len(changes[action])))
        terms.append("; ".join(", ".join(moved) for moved in changes.values() if len(moved)))
    return {"step": list(range(len(used))), "action": actions, "term": terms}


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
