"""The size of the best subset, chosen by repeating the whole search in each fold."""

import math
from dataclasses import replace

import numpy as np

from varsel.compiled import clock
from varsel.errors import InputError
from varsel.model.problem import Problem
from varsel.search.outcome import Certificate, Outcome, Search
from varsel.search.ties import handicapped
from varsel.search.validation import Fold, Measure, simplest_within


def validated_size(
    search: Search, measure: Measure, problem: Problem, time_limit: float | None
) -> Outcome:
    """`search` lists the best-fitting models of each size. All its runs share the time limit."""
    by_fit = search.adjusted(criterion="loglik")
    deadline, outcomes = clock() + (time_limit or math.inf), []
    folds = measure.count(problem)

    def run(part: Problem, search: Search, share: float) -> Outcome:
        limit = None if time_limit is None else max(share * (deadline - clock()), 1e-3)
        outcomes.append(search.adjusted(time_limit=limit)(part).uninterrupted())
        return outcomes[-1]

    # The search on all the rows gives the answer, so it gets more time than a fold.
    whole = run(problem, by_fit, 3 / (folds + 3))
    sizes = np.array([len(model.subset) for model in whole.models])

    def errors(fold: Fold) -> np.ndarray:
        try:
            models = run(fold.train, by_fit.adjusted(top=1), 1 / (folds + 1 - len(outcomes))).models
        except InputError as error:
            raise InputError(f"In a fold of {measure.label}: {error}") from None
        train = fold.train
        own = [train.deviance_of(train.estimate(m.subset, search.firth), fold.test) for m in models]
        # A fold that has no model of some size stands in its nearest one.
        distances = abs(sizes[:, None] - np.array([len(model.subset) for model in models]))
        return np.array(own)[distances.argmin(axis=1)]

    figures = measure.columns(problem, errors)
    losses = handicapped(figures[measure.name], sizes)
    one_se = measure.options.one_se is not False and measure.name == "cv"
    position = simplest_within(losses, sizes, figures["cv_se"][losses.argmin()] if one_se else 0)
    stops = [outcome.stopped for outcome in outcomes if outcome.stopped]
    notes = [
        "The size is that of the simplest model within one standard error of the best."
    ] * one_se
    if cut := len(stops) - bool(whole.stopped):
        notes.append(f"In {cut} of the folds the search stopped early, and gave its best so far.")
    return replace(
        whole,
        chosen=whole.models[position].subset,
        position=position,
        criterion=None,
        measure=measure.name,
        evaluated=sum(outcome.evaluated for outcome in outcomes),
        notes=(*whole.notes, *notes),
        figures={**whole.figures, **figures},
        # A held-out error has no bound. What is proved is the best model of each size.
        certificate=Certificate(
            bound=math.nan,
            gap=math.nan,
            stopped=stops[0] if stops else None,
            floor=-math.inf,
            by_size=True,
        ),
    )
