"""The lasso, the elastic net and ridge regression, and the choice of their penalty."""

import math
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np

from varsel.criteria import Criterion, resolve
from varsel.errors import InputError
from varsel.model.problem import Problem
from varsel.options.paths import LassoOptions
from varsel.search.lasso.lars import Knots
from varsel.search.lasso.refits import Refits
from varsel.search.lasso.tracer import FINE, GRID, ROUGH, Tracer, tracer_of
from varsel.search.outcome import Columns, Outcome, Path, Search
from varsel.search.ties import handicapped
from varsel.search.validation import (
    Fold,
    Judge,
    Measure,
    check_one_se,
    judge_of,
    measure_named,
    simplest_within,
    size_limit,
)
from varsel.terms import Subset, Terms

# For a criterion, a wide path is traced to this many columns, and further if the choice needs it.
_REACH = 50
_LONGEST = 4 * GRID
_MARGIN = 10  # the penalties that a grid must have beyond the chosen one
_WORTH_THREADS = 100_000  # entries of the matrix that a path works on


@dataclass(frozen=True, kw_only=True)
class Lasso(LassoOptions, Search):
    """A penalised path on standardised columns, and one point on it. Forced terms are free."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.one_se:
            check_one_se(self.criterion)
        if measure_named(self.criterion) == "press":
            raise InputError('PRESS is not defined for a penalised path. Use `criterion="cv"`.')
        if self.alpha is not None and (self.criterion is not None or self.one_se):
            raise InputError("`alpha` is the penalty, so no `criterion` can choose it. Give one.")
        if self.max_size is not None and (self.alpha is not None or not self.l1_ratio):
            settled = (
                "`alpha` settles" if self.l1_ratio else "Ridge keeps every term, which settles"
            )
            raise InputError(f"{settled} the size of the model. Leave out `max_size`.")

    def __call__(self, problem: Problem) -> Outcome:
        tracer = tracer_of(problem, self.l1_ratio)
        judge = None
        if self.alpha is None:
            has_rows = problem.sample is not None or problem.baseline.gaussian
            validates = self.one_se or (self.criterion is None and not self.l1_ratio and has_rows)
            judge = judge_of("cv" if validates else self.criterion, self, problem)
            knots, models, scores, best = self._choose(problem, tracer, judge)
        else:
            knots = tracer.trace(_LONGEST, alpha=self.alpha)
            if knots.ending == "failed":
                raise InputError(f"No fit converged below {knots.alphas[-1]:.3g}. Raise `alpha`.")
            models, scores, best = Refits(problem, knots), {}, len(knots.alphas) - 1
        estimate, terms, subsets = tracer.estimate(knots, best), problem.terms, models.subsets
        names = replace(estimate, columns=knots.columns).names(terms.column_names)
        spreads = tracer.triangle.norms[knots.columns, None] / tracer.triangle.weight_sum**0.5
        standardised = (knots.coefficients * spreads).reshape(len(subsets), -1).T
        nonzero = np.count_nonzero(knots.coefficients, axis=(1, 2))
        counted = {} if np.allclose(knots.df, nonzero) else {"effective_df": knots.df}
        return Outcome(
            chosen=subsets[best],
            models=models,
            criterion=judge if isinstance(judge, Criterion) else None,
            measure=judge.name if isinstance(judge, Measure) else None,
            method=self._describe(tracer, judge),
            evaluated=len(subsets),
            notes=_notes(knots),
            position=best,
            figures={"alpha": knots.alphas, "nonzero": nonzero, **counted, **scores},
            path=Path(
                steps=partial(_steps, terms, subsets),
                alphas=knots.alphas,
                standardised=dict(zip(names[estimate.intercepts :], standardised, strict=True)),
            ),
            penalised=estimate,
        )

    def _choose(
        self, problem: Problem, tracer: Tracer, judge: Judge
    ) -> tuple[Knots, Refits, dict[str, np.ndarray], int]:
        """The path, its refits, its scores and the best knot. A path grows until it is ample."""
        max_size, points, reach = size_limit(self.max_size, problem), GRID, math.inf
        if problem.baseline.wide and self.l1_ratio and isinstance(judge, Criterion):
            reach = len(problem.terms.columns(problem.forced)) + (self.max_size or _REACH)
        elif problem.baseline.wide and self.l1_ratio and not tracer.problem.least_squares:
            points //= 2  # the fits near separation are by far the slowest, and are seldom chosen
        accuracy = FINE if isinstance(judge, Criterion) else ROUGH
        while True:
            exact = tracer.exact(reach) if isinstance(judge, Criterion) else None
            knots = exact or tracer.trace(min(points, _LONGEST), reach, accuracy=accuracy)
            models = Refits(problem, knots)
            sizes = np.array([len(subset) for subset in models.subsets])
            if isinstance(judge, Measure):
                threads = None if tracer.size > _WORTH_THREADS else 1
                errors = partial(_fold_errors, self.l1_ratio, knots.alphas)
                scores = judge.columns(problem, errors, threads)
                losses = scores[judge.name]
            else:
                scores, losses = _scores(judge, problem, tracer, knots, models)
            eligible = np.flatnonzero(sizes <= max_size)
            best = eligible[losses[eligible].argmin()]
            # Knots with the same terms tie where refits are judged. The last predicts best.
            while not scores and best + 1 < len(losses) and losses[best + 1] == losses[best]:
                best += 1
            near_end = best >= len(sizes) - _MARGIN and points < _LONGEST
            short = near_end or 2 * knots.df[best] > reach
            if knots.ending in ("complete", "failed") or not short or sizes[-1] > max_size:
                break
            points, reach = 2 * points, 2 * reach
        if self.one_se:
            best = eligible[simplest_within(losses[eligible], eligible, scores["cv_se"][best])]
        if accuracy == ROUGH:
            refined = tracer.refined(knots, best)
            # A term that is on the verge of entering must not take the model past its limit.
            if len((again := Refits(problem, refined)).subsets[best]) <= max_size:
                knots, models = refined, again
        return knots, models, scores, int(best)

    def _describe(self, tracer: Tracer, judge: Judge | None) -> str:
        names = {1.0: "the lasso", 0.0: "ridge regression"}
        name = names.get(self.l1_ratio, f"the elastic net with a lasso share of {self.l1_ratio:g}")
        name += " on a quadratic approximation to the likelihood" * tracer.approximate
        if judge is None:
            return f"{name}, with a penalty of {self.alpha:g}"
        rule = " and the one-standard-error rule" * bool(self.one_se)
        return f"{name}, with its penalty chosen by {judge.label}{rule}"


def _fold_errors(l1: float, alphas: np.ndarray, fold: Fold) -> np.ndarray:
    """Each fold is standardised and traced by itself. A path that ends early keeps its last fit."""
    tracer = tracer_of(fold.train, l1)
    errors = tracer.errors(tracer.at(alphas), fold.test)
    return np.pad(errors, (0, len(alphas) - len(errors)), "edge")


def _scores(
    criterion: Criterion, problem: Problem, tracer: Tracer, knots: Knots, models: Refits
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """The table's column for a criterion, and the losses."""
    baseline = problem.baseline
    crowded = baseline.wide or (baseline.crowded and criterion == resolve(None, baseline))
    unsure = crowded and not (baseline.gaussian and problem.variance)
    if tracer.l1 and (unsure or tracer.problem is not problem):
        # With no sure variance to measure it by, shrinkage would pass for noise. The refits are
        # judged instead, as they are under a covariance that the path knows nothing of.
        deviances, ranks = np.array([model[1:] for model in models]).T
        return {}, criterion.loss(handicapped(deviances, ranks), ranks, baseline)
    baseline = tracer.problem.baseline
    deviances, ranks = knots.deviances, knots.df + baseline.intercept
    if baseline.gaussian and baseline.variance and criterion.likelihood:
        # Zou, Hastie and Tibshirani's form, in which the variance is taken as known.
        known = criterion.value(deviances, ranks, replace(baseline, convention="islr"))
        values = baseline.n * (known + math.log(2 * math.pi * baseline.variance))
    else:
        values = criterion.value(deviances, ranks, baseline)
    return {f"lasso_{criterion.name}": values}, criterion.sign * values


def _steps(terms: Terms, subsets: list[Subset]) -> Columns:
    """One row for each knot, with the terms that have entered or left since the last."""
    actions, moved = ["start"], [""]
    for before, after in pairwise(map(set, subsets)):
        changes = {"add": sorted(after - before), "drop": sorted(before - after)}
        actions.append("; ".join(action for action in changes if changes[action]))
        moved.append("; ".join(", ".join(terms.names_of(c)) for c in changes.values() if c))
    return {"step": list(range(len(subsets))), "action": actions, "term": moved}


def _notes(knots: Knots) -> tuple[str, ...]:
    if knots.ending == "failed":
        return (
            f"The path ends at a penalty of {knots.alphas[-1]:.3g}: below it, no fit converged.",
        )
    if knots.ending == "cut":
        return ("The path is cut short: it goes only as far as the choice needs.",)
    return ()
