"""Honest prediction error: cross-validation that selects again inside each fold."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from varsel.errors import InputError
from varsel.estimate import Estimate
from varsel.folds import Split, k_fold, time_ordered
from varsel.model.problem import Problem
from varsel.options.search import HeldOutOptions
from varsel.sample import Sample
from varsel.search.outcome import Outcome, Search
from varsel.search.validation import Fold, Measure
from varsel.show.blocks import Heading, Sentence, Table
from varsel.show.page import Page
from varsel.trust.repeats import Repeat, Runner, Tally, Task, changed_default
from varsel.trust.resampling import Levels
from varsel.trust.study import Finding, Study


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Validation(Finding):
    """The error of the whole procedure on rows that it never saw.

    Attributes
    ----------
    table
        For the `selection`, the `full` model and the `null` model: the `apparent_error`, the
        `honest_error` with its standard error, and the `apparent_r2` and `honest_r2`. The error
        is the mean deviance, which for a Gaussian response is the mean squared error.
    folds
        For each fold: the terms chosen without it, and the error of the three models on it.
    tally
        How many folds were used, failed, lost a level, or ran out of time.
    """

    scheme: str
    measure: str
    tally: Tally
    table: pd.DataFrame
    folds: pd.DataFrame

    in_json = ("scheme", "measure", "apparent_r2", "honest_r2", "table", "folds", "tally")

    @property
    def apparent_r2(self) -> float:
        """The chosen model's R², or share of deviance explained, on the rows that chose it."""
        return float(self.table["apparent_r2"]["selection"])

    @property
    def honest_r2(self) -> float:
        """The share of the null model's held-out error that the procedure removes."""
        return float(self.table["honest_r2"]["selection"])

    def body(self) -> Page:
        sizes, lost = self.folds["size"], self.tally.lost_level
        span = f"{sizes.min()} to {sizes.max()}" if sizes.nunique() > 1 else f"{sizes.min()}"
        unseen = (
            f"In {lost:,} folds the training rows lacked a rare level, "
            "whose rows were predicted at the average of the other levels."
        )
        return Page(
            Heading("Honest prediction error"),
            Sentence(
                f"R² is {self.apparent_r2:.3f} on the rows that chose the model, and "
                f"{self.honest_r2:.3f} on rows that the procedure never saw"
                + (", which is no better than the null model." if self.honest_r2 <= 0 else ".")
            ),
            Table(self.table, f"Error is the {self.measure}; R² is 1 − error ÷ the null model's"),
            Sentence(
                f"By {self.scheme}. The search ran afresh in each of {self.tally.used:,} folds, "
                f"and chose models of size {span}."
            ),
            Sentence(unseen) if lost else None,
        )


@dataclass(frozen=True, eq=False)
class RowFolds:
    """A task whose figures are a fold's weight, and the deviance on it of each model."""

    problem: Problem
    splits: Callable[[int], list[Split]]
    """The folds of each round."""
    count: int
    levels: Levels

    def __call__(self, search: Search, number: int) -> Repeat:
        train, held = self.splits(number // self.count)[number % self.count]
        (problem, test), lost = self.problem.split(train, held), self.levels.lost(train)
        self.levels.average_out(lost, held, test.x, problem.rows("Validation").x)
        return _judge(search, problem, test, bool(lost))


def _streamed_fold(folds: list[Fold], search: Search, number: int) -> Repeat:
    return _judge(search, folds[number].train, folds[number].test, False)


def _judge(search: Search, train: Problem, test: Sample, lost: bool) -> Repeat:
    outcome = search(train)
    models = _models(train, outcome, search.firth)
    deviances = [np.nan if model is None else train.deviance_of(model, test) for model in models]
    return Repeat.of(outcome, lost, models[0].trouble, _weight(test), *deviances)


def _models(
    problem: Problem, outcome: Outcome, firth: bool
) -> tuple[Estimate, Estimate | None, Estimate]:
    """The chosen model, the full one and the null one."""
    full = None if problem.everything is None else problem.estimate(problem.everything, firth)
    return outcome.penalised or problem.estimate(outcome.chosen, firth), full, problem.estimate(())


def validate(study: Study, runner: Runner, folds: int, repeats: int = 1) -> Validation:
    problem = study.problem
    task, scheme = _plan(study, folds, repeats)
    outcome = runner.choice(study)
    done, tally = runner.run("Cross-validating", task, study.search, folds * repeats)

    figures = np.array([repeat.figures for repeat in done])
    weights, deviances = figures[:, 0], figures[:, 1:]
    honest = deviances.sum(axis=0) / weights.sum()
    errors = deviances / weights[:, None]
    total = problem.triangle.weight_sum if problem.sample is None else _weight(problem.sample)
    fits = _models(problem, outcome, study.search.firth)
    apparent = np.array([np.nan if fit is None else fit.deviance for fit in fits])
    with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
        spread = np.average((errors - honest) ** 2, axis=0, weights=weights)
        table = {
            "apparent_error": apparent / total,
            "honest_error": honest,
            # Repeating the folds brings no new rows, so it does not shrink this.
            "honest_se": np.sqrt(spread / (min(folds, len(done)) - 1)),
            "apparent_r2": 1 - apparent / apparent[-1],
            "honest_r2": 1 - honest / honest[-1],
        }
    names = pd.Index(["selection", "full", "null"], name="model")
    chosen = [tuple(problem.terms.names_of(repeat.chosen)) for repeat in done]
    troubled = (
        f"In {tally.troubled:,} folds the chosen model separated the response or did not converge. "
        "Its overconfident predictions count towards the error."
    ) * bool(tally.troubled)
    impossible = (
        "In some folds the chosen model gave a held-out row a mean that the family cannot have, so "
        "the error is infinite. A log link always gives a positive mean."
    ) * bool(np.isinf(honest[0]) and not tally.troubled)
    return Validation(
        **study.describe(
            outcome, *tally.notices("folds"), troubled, impossible, changed_default(outcome, done)
        ),
        scheme=scheme,
        measure=problem.family.error,
        tally=tally,
        table=pd.DataFrame(table, names),
        folds=pd.DataFrame(
            {"size": map(len, chosen), "terms": chosen, **dict(zip(names, errors.T, strict=True))}
        ),
    )


def _plan(study: Study, folds: int, repeats: int) -> tuple[Task, str]:
    """The task, and its description."""
    problem, seed, scheme = study.problem, study.seed, f"{folds}-fold cross-validation"
    if study.ordered:
        if study.groups is not None or repeats > 1:
            raise InputError("Folds in time order are fixed. Leave out `group_by` and `repeats`.")
        scheme = f"time-ordered {scheme} (the later half of the rows, each block from its past)"
    else:
        scheme = "grouped " * (study.groups is not None) + scheme
        scheme += f", repeated {repeats} times" * (repeats > 1) + f" (seed {seed})"
    if problem.sample is None and not study.ordered:
        rounds = (Measure("cv", HeldOutOptions(folds=folds, seed=seed + r)) for r in range(repeats))
        return partial(_streamed_fold, [f for each in rounds for f in each.folds(problem)]), scheme
    levels = Levels(problem.rows("This cross-validation").x, problem.terms)
    gap = study.gap if study.ordered else None
    splits = partial(_splits, problem.n, folds, seed, study.groups, gap)
    splits(0)  # impossible folds are refused once, and not counted as failures
    return RowFolds(problem, splits, folds, levels), scheme


def _splits(n: int, folds: int, seed: int, groups: Any, gap: int | None, turn: int) -> list[Split]:
    return k_fold(n, folds, seed + turn, groups) if gap is None else time_ordered(n, folds, gap)


def _weight(sample: Sample) -> float:
    return len(sample) if sample.weights is None else sample.weights.sum()
