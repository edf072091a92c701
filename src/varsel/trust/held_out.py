"""The two ways to judge a procedure on other rows: folds, and the bootstrap's optimism."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from varsel.errors import InputError
from varsel.estimate import Estimate
from varsel.families import NewRows
from varsel.folds import Split, splits_of
from varsel.model.metrics import metrics, weights_of
from varsel.model.problem import Problem
from varsel.options.search import HeldOutOptions
from varsel.options.trust import ValidateOptions
from varsel.sample import Sample
from varsel.search.outcome import Outcome, Search
from varsel.search.validation import Fold, Measure
from varsel.trust.repeats import Repeat, Task
from varsel.trust.resampling import Draws, Levels
from varsel.trust.study import Study

_RESAMPLES = 200


class Judged(NamedTuple):
    """The chosen, the full and the null model on some rows."""

    weight: float
    errors: np.ndarray
    """The mean deviance of each."""
    eta: np.ndarray
    """The chosen model's linear predictor, and next its predictions."""
    predicted: np.ndarray
    number: int = 0
    risk: np.ndarray = np.zeros(0)
    """For a time to an event, its chance by the horizon."""


class Honest(NamedTuple):
    """Each array has a figure for the chosen, the full and the null model."""

    apparent_errors: np.ndarray
    errors: np.ndarray
    standard_errors: np.ndarray
    each: np.ndarray
    """A row of errors for each fold or resample."""
    apparent: dict[str, float]
    metrics: dict[str, float]
    predictions: pd.DataFrame | None = None


class Scheme(NamedTuple):
    label: str
    task: Task
    repeats: int
    summary: Callable[[Outcome, list[Any]], Honest]
    """From the outcome on all the rows, and the first figure of each repeat."""
    horizon: float | None = None


def cross_validation(study: Study, options: ValidateOptions) -> Scheme:
    problem, seed, folds, rounds = study.problem, study.seed, options.folds, options.repeats or 1
    label, horizon = f"{folds}-fold cross-validation", _horizon(problem, options)
    if not isinstance(folds, int):
        if rounds > 1:
            raise InputError("Folds that you give are fixed. Leave out `repeats`.")
        label = "cross-validation on the given folds"
    elif study.ordered:
        if options.group_by is not None or rounds > 1:
            raise InputError("Folds in time order are fixed. Leave out `group_by` and `repeats`.")
        label = f"time-ordered {label} (the later half of the rows, each block from its past)"
    else:
        label = "grouped " * (study.groups is not None) + label
        label += f", repeated {rounds} times" * (rounds > 1) + f" (seed {seed})"
    if problem.sample is None and isinstance(folds, int) and not study.ordered:
        plans = (Measure("cv", HeldOutOptions(folds=folds, seed=seed + r)) for r in range(rounds))
        streamed = [fold for plan in plans for fold in plan.folds(problem)]
        task: Task = partial(_streamed_fold, streamed)
        return Scheme(label, task, len(streamed), partial(_over_folds, study, folds, None))
    sample = problem.rows("This cross-validation")
    splits = [split for r in range(rounds) for split in _folds(study, sample, folds, seed + r)]
    task = _Fold(problem, splits, Levels(sample.x, problem.terms), horizon)
    summary = partial(_over_folds, study, len(splits) // rounds, splits)
    return Scheme(label, task, len(splits), summary, horizon)


def _horizon(problem: Problem, options: ValidateOptions) -> float | None:
    """The time by which a survival model's risks are judged. Matched sets have no times."""
    sample = problem.sample
    if sample is None or sample.status is None or not np.ptp(sample.y) or options.method != "cv":
        if options.horizon is not None:
            raise InputError(
                '`horizon` is for a time to an event, and `method="cv"`. Leave it out.'
            )
        return None
    times = sample.y[sample.status == 1]
    if options.horizon is not None and not times.min() <= options.horizon <= sample.y.max():
        raise InputError(
            f"`horizon` must lie between the first event, at {times.min():g}, and the end of "
            f"follow-up, at {sample.y.max():g}."
        )
    return float(np.median(times) if options.horizon is None else options.horizon)


def _folds(study: Study, sample: Sample, folds: Any, seed: int) -> list[Split]:
    """Classes are spread evenly, or each fold's intercept would lean away from its own rows."""
    splits = splits_of(sample, folds, seed, study.gap if study.ordered else None, study.groups)
    dealt = isinstance(folds, int) and study.groups is None and not study.ordered
    if not dealt or study.problem.family.response in ("number", "survival"):
        return splits
    order = np.lexsort((np.random.default_rng(seed).random(len(sample)), sample.y))
    return [Split(np.sort(order[train]), np.sort(order[test])) for train, test in splits]


def bootstrap(study: Study, options: ValidateOptions) -> Scheme:
    """A model's optimism is how much better it looks on its own resample than on all the rows."""
    problem, draws = study.problem, Draws(study, "bootstrap", None)
    task = _Resample(problem, draws, Levels(problem.rows("The bootstrap").x, problem.terms))
    label = f"the optimism in {draws.label} (seed {study.seed})"
    summary = partial(_over_resamples, study)
    return Scheme(label, task, options.repeats or _RESAMPLES, summary, _horizon(problem, options))


@dataclass(frozen=True, eq=False)
class _Fold:
    problem: Problem
    splits: Sequence[Split]
    levels: Levels
    horizon: float | None

    def __call__(self, search: Search, number: int) -> Repeat:
        train, test, lost = _parted(self.problem, self.levels, *self.splits[number])
        outcome = search(train)
        models = _models(train, outcome, search.firth)
        judged = _judged(train, models, test)._replace(number=number)
        if self.horizon is not None:
            new = NewRows(test.x, judged.eta, times=np.array([self.horizon]), strata=test.strata)
            judged = judged._replace(risk=1 - train.family.predict(models[0], new)[self.horizon])
        return Repeat.of(outcome, lost, models[0].trouble, judged)


def _streamed_fold(folds: list[Fold], search: Search, number: int) -> Repeat:
    train, test, _ = folds[number]
    outcome = search(train)
    return Repeat.of(outcome, False, None, _judged(train, _models(train, outcome, False), test))


@dataclass(frozen=True, eq=False)
class _Resample:
    """Its figure is the errors and the metrics, each on the resample and on all the rows."""

    problem: Problem
    draws: Draws
    levels: Levels

    def __call__(self, search: Search, number: int) -> Repeat:
        rows = self.draws.rows(number), np.arange(self.problem.n)
        train, test, lost = _parted(self.problem, self.levels, *rows)
        outcome = search(train)
        models = _models(train, outcome, search.firth)
        both = [_assessed(train, models, sample) for sample in (train.rows("This"), test)]
        return Repeat.of(outcome, lost, models[0].trouble, both)


def _parted(
    problem: Problem, levels: Levels, train: np.ndarray, test: np.ndarray
) -> tuple[Problem, Sample, bool]:
    (part, sample), lost = problem.split(train, test), levels.lost(train)
    levels.average_out(lost, test, sample.x, part.rows("Validation").x)
    return part, sample, bool(lost)


Models = tuple[Estimate, Estimate | None, Estimate]


def _models(problem: Problem, outcome: Outcome, firth: bool) -> Models:
    full = None if problem.everything is None else problem.estimate(problem.everything, firth)
    return outcome.penalised or problem.estimate(outcome.chosen, firth), full, problem.estimate(())


def _judged(problem: Problem, models: Models, sample: Sample) -> Judged:
    weight = len(sample) if sample.weights is None else sample.weights.sum()
    deviances = [np.nan if each is None else problem.deviance_of(each, sample) for each in models]
    eta = models[0].at(sample)
    predicted = np.column_stack(
        [
            *problem.family.predict(
                models[0], NewRows(sample.x, eta, classes=sample.classes)
            ).values()
        ]
    )
    return Judged(weight, np.array(deviances) / weight, eta, predicted)


def _assessed(problem: Problem, models: Models, sample: Sample) -> tuple[np.ndarray, dict]:
    judged = _judged(problem, models, sample)
    return judged.errors, metrics(problem.family, sample, judged.eta, judged.predicted)


def _apparent(study: Study, outcome: Outcome) -> tuple[np.ndarray, dict[str, float]]:
    problem = study.problem.fitted
    models = _models(problem, outcome, study.search.firth)
    if problem.sample is not None:
        return _assessed(problem, models, problem.sample)
    errors = np.array([np.nan if each is None else each.deviance for each in models])
    errors /= problem.triangle.weight_sum
    return errors, {"rmse": float(errors[0] ** 0.5)}


def _over_folds(
    study: Study, folds: int, splits: list[Split] | None, outcome: Outcome, done: list[Judged]
) -> Honest:
    weights, each = np.array([f.weight for f in done]), np.array([f.errors for f in done])
    errors = np.average(each, axis=0, weights=weights)
    with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
        # Repeating the folds brings no new rows, so it does not shrink this.
        spread = np.average((each - errors) ** 2, axis=0, weights=weights) / (
            min(folds, len(done)) - 1
        )
    apparent_errors, apparent = _apparent(study, outcome)
    result = Honest(apparent_errors, errors, np.sqrt(spread), each, apparent, {})
    if splits is None:
        return result._replace(metrics={"rmse": float(errors[0] ** 0.5)})

    done = sorted(done, key=lambda fold: fold.number)
    whole, family = study.problem.rows("Validation"), study.problem.family
    rows = np.concatenate([splits[fold.number].test for fold in done])
    numbers = np.concatenate([np.full(len(fold.eta), fold.number) for fold in done])
    eta, predicted = (np.concatenate(part) for part in zip(*(f[2:4] for f in done), strict=True))
    held, rounds = replace(whole, x=whole.x[:, :0]).take(rows), numbers // folds
    masks = [rounds == each_round for each_round in np.unique(rounds)]
    found = pd.DataFrame([metrics(family, held.take(m), eta[m], predicted[m]) for m in masks])

    classes = study.design.recipe.target.classes
    columns: dict[str, Any] = {"round": rounds, "fold": numbers % folds, "observed": held.y}
    if classes:
        columns["observed"] = np.array(classes, object)[held.y.astype(int)]
    if held.status is not None:
        columns["event"] = held.status.astype(bool)
    if held.start is not None:
        columns["start"] = held.start
    if held.weights is not None or held.trials is not None:
        columns["weight"] = weights_of(held)
    columns |= zip(classes or ["prediction"], predicted.T, strict=True)
    if len(risks := np.concatenate([fold.risk for fold in done])):
        columns["risk"] = risks
    index = pd.Index(rows if study.design.rows is None else study.design.rows[rows], name="row")
    predictions = pd.DataFrame(columns, index).sort_values(["round", "row"])
    return result._replace(metrics=found.mean().to_dict(), predictions=predictions)


def _over_resamples(study: Study, outcome: Outcome, done: list[Any]) -> Honest:
    apparent_errors, apparent = _apparent(study, outcome)
    own, other = (np.array([pair[side][0] for pair in done]) for side in range(2))
    on_own, on_other = (pd.DataFrame([pair[side][1] for pair in done]) for side in range(2))
    corrected = pd.Series(apparent) - (on_own - on_other).mean()
    with np.errstate(invalid="ignore", over="ignore"):
        errors, spread = apparent_errors + (other - own).mean(axis=0), (other - own).std(axis=0)
    return Honest(apparent_errors, errors, spread, other, apparent, corrected.to_dict())
