"""What an exact search has shown, whether or not it ran to the end."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from varsel.errors import InputError
from varsel.options.exact import MOST_MODELS
from varsel.search.exact.driver import Run
from varsel.search.exact.incumbents import Incumbents
from varsel.search.outcome import Certificate, Outcome, Scored
from varsel.search.ties import TIE


def conclude(run: Run, nearby: Callable[[Scored, bool], Outcome]) -> Outcome:
    """`nearby` looks at the sizes around a choice, given whether that is proved."""
    incumbents, tasks = run.incumbents, run.open_tasks()
    problem, criterion, by_size = incumbents.problem, incumbents.criterion, incumbents.by_size
    stopped = None
    if tasks:
        stopped = "node limit" if run.nodes >= run.node_limit else "time limit"
        stopped = tasks[0].hopeless if all(task.hopeless for task in tasks) else stopped
        stopped = "interrupt" if run.interrupted else stopped
    if tasks or not incumbents.leaders():
        incumbents.consider(problem.terms.with_parents(problem.forced))
    best, models = incumbents.best(), incumbents.models()
    if best is None:
        raise InputError(_nothing_found(incumbents, stopped))
    if not (stopped or problem.reliable(best.subset)):
        stopped = "unreliable fit"

    unseen = incumbents.lower_bounds(task.bounds for task in tasks)
    loss, least = _loss(incumbents, best), _least_loss(incumbents, unseen)
    floor, figures = least, {}
    if incumbents.cutoff < np.inf:
        floor = min(least, float(criterion.loss_of_key(incumbents.cutoff, problem.baseline)))
    if by_size:
        figures["proved"] = np.array([unseen[len(m.subset)] >= m.deviance for m in models])
        turned_away = np.where(incumbents.limits > 0, incumbents.limits * (1 - 4 * TIE), np.inf)
        floor = _least_loss(incumbents, np.minimum(unseen, turned_away))
    return Outcome(
        chosen=best.subset,
        models=models,
        criterion=criterion,
        method="best subset of each size" if by_size else "best subset",
        evaluated=run.nodes,
        notes=_notes(incumbents, len(models)),
        figures=figures,
        certificate=Certificate(
            bound=criterion.sign * min(loss, least),
            gap=loss - least if least < loss else 0.0,
            stopped=stopped,
            floor=floor,
            by_size=by_size,
            nearby=None if by_size else partial(nearby, best, stopped is None),
        ),
    )


def standing(run: Run) -> str:
    """The incumbent, the bound and the gap, for a progress bar."""
    incumbents, sign = run.incumbents, run.incumbents.criterion.sign
    unseen = incumbents.lower_bounds(task.bounds for task in run.open_tasks())
    loss = _loss(incumbents, incumbents.best())
    least = min(loss, _least_loss(incumbents, unseen))
    sizes = f"  {np.count_nonzero(unseen < np.inf)} sizes open" if incumbents.by_size else ""
    return (
        f"{incumbents.criterion.label} {sign * loss:.6g}  bound {sign * least:.6g}  "
        f"gap {loss - least:.3g}{sizes}"
    )


def _loss(incumbents: Incumbents, model: Scored | None) -> float:
    baseline = incumbents.problem.baseline
    return math.inf if model is None else float(incumbents.criterion.loss(*model[1:], baseline))


def _least_loss(incumbents: Incumbents, deviances: np.ndarray) -> float:
    """The best that a model could do, given a bound on its deviance at each size."""
    baseline, sizes = incumbents.problem.baseline, np.flatnonzero(deviances < np.inf)
    if not len(sizes):
        return math.inf
    ranks = sizes + (incumbents.by_size and baseline.intercept)
    with np.errstate(all="ignore"):  # A task that was never started has the bound 0.
        losses = incumbents.criterion.loss(np.maximum(deviances[sizes], 1e-300), ranks, baseline)
    return float(losses.min())


def _notes(incumbents: Incumbents, kept: int) -> tuple[str, ...]:
    notes, label = [], incumbents.criterion.label
    unlimited = (
        incumbents.rules.most == len(incumbents.problem.terms) and incumbents.rules.only_marginality
    )
    if unlimited and not (incumbents.criterion.penalises or incumbents.by_size):
        notes.append(
            f"No term can make {label} worse, so it always picks the full model. "
            "Set `max_size`, or use another criterion."
        )
    terms = incumbents.problem.terms
    if incumbents.by_size and incumbents.criterion.penalises and len(terms.spare) > len(terms):
        notes.append(
            f"Some terms have several columns, so the best model by {label} need "
            "not be the best-fitting one of its size. `best` without `by_size` proves that model."
        )
    if incumbents.within is not None and kept == MOST_MODELS:
        notes.append(f"Only the best {MOST_MODELS:,} models `within` that distance are kept.")
    return tuple(notes)


def _nothing_found(incumbents: Incumbents, stopped: str | None) -> str:
    if stopped:
        return (
            f"The search stopped ({stopped}) before it found a model that satisfies the "
            "constraints. Raise `time_limit`, or relax them."
        )
    if incumbents.rules.only_marginality and not incumbents.problem.forced:
        label = incumbents.criterion.label
        return f"{incumbents.problem.n} rows are too few for {label}. Use more rows."
    return "No model satisfies the constraints and leaves a residual degree of freedom. Relax them."
