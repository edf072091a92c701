"""Which model on a path is chosen."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from varsel.checks import is_word
from varsel.errors import InputError
from varsel.model.linear import LinearProblem
from varsel.model.problem import Problem
from varsel.search.outcome import Scored
from varsel.search.stepwise.gaussian import GaussianScorer
from varsel.search.stepwise.heldout import held_out
from varsel.search.ties import handicapped
from varsel.search.validation import Judge, Measure, simplest_within, size_limit, summarise
from varsel.terms import Subset

if TYPE_CHECKING:
    from varsel.search.stepwise.options import Stepwise


def chooser_of(options: Stepwise, problem: Problem) -> Judge | None:
    """None chooses the last model."""
    choice = options.choose
    if options.one_se:
        choice = "cv"
    elif options.plateau is not None:
        choice = "adj_r2"
    elif is_word(choice, "last") or (choice is None and not options.whole_path):
        return None
    elif choice is None and not options.ranks_by_test:
        choice = options.criterion
    return options.judge(choice, problem.baseline)


def held_out_columns(
    options: Stepwise,
    problem: Problem,
    models: list[Scored],
    rules: list[Judge | None],
    chooser: Judge | None,
) -> dict[str, np.ndarray]:
    """The errors of each model, by those of the walk's rules and its chooser that hold rows out."""
    names = [judge.name for judge in rules if isinstance(judge, Measure)]
    if isinstance(chooser, Measure):
        if chooser.name == "cv" and not names:
            return _walking_each_fold(options, problem, len(models))
        names.append(chooser.name)
    columns: dict[str, np.ndarray] = {}
    for name in dict.fromkeys(names):
        folds = held_out(problem, options, name, among=_met(models))
        errors = np.hstack([folds.errors(model.subset) for model in models])
        columns |= summarise(name, errors, folds.counts)
    return columns


def _walking_each_fold(options: Stepwise, problem: Any, steps: int) -> dict[str, np.ndarray]:
    """The cross-validated error of stopping after each step.

    The path's own models were picked with the test rows in view, and so would seem to predict
    even noise. Each fold therefore takes its own path, and stays at its end if that is shorter.
    """
    stop = "never" if options.whole_path else options.stop
    search = replace(options, stop=stop, choose="last", one_se=False, verbose=False)

    def path(train: Problem) -> list[Scored]:
        try:
            models = search(train).models
        except InputError as error:
            raise InputError(f"In a fold of the cross-validation: {error}") from None
        return [models[min(step, len(models) - 1)] for step in range(steps)]

    errors, counts = [], []
    if isinstance(problem, LinearProblem):
        for train, test, n in options.triangles("cv", problem):
            models = path(replace(problem, triangle=train, sample=None, fold_triangles=None))
            columns = problem.terms.columns(_met(models))
            starts = np.searchsorted(columns, problem.terms.starts)
            scorer = GaussianScorer(train.reindexed(columns), starts, (), test[:, [*columns, -1]])
            errors.append([scorer.errors(model.subset).item() for model in models])
            counts.append(n)
    else:
        for split in options.splits("cv", problem):
            part, rows = problem.take(split.train), problem.sample.take(split.test)
            errors.append([part.deviance_on(m.subset, rows) for m in path(part)])
            counts.append(len(rows))
    return summarise("cv", np.array(errors), np.array(counts))


def _met(models: list[Scored]) -> Subset:
    return tuple({term for model in models for term in model.subset})


def choose(
    options: Stepwise,
    problem: Problem,
    chooser: Judge,
    models: list[Scored],
    errors: dict[str, np.ndarray],
) -> Scored:
    sizes = np.array([len(model.subset) for model in models])
    deviances, ranks = np.array([model[1:] for model in models]).T
    if isinstance(chooser, Measure):
        losses = handicapped(errors[chooser.name], ranks)
    else:
        losses = chooser.loss(handicapped(deviances, ranks), ranks, problem.baseline)
    losses[sizes > size_limit(options.max_size, problem)] = np.inf
    slack = errors["cv_se"][losses.argmin()] if options.one_se else options.plateau or 0.0
    return models[simplest_within(losses, sizes, slack)]
