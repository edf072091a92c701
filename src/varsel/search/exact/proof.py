"""What an exact search has shown, whether or not it ran to the end."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from varsel.errors import InputError
from varsel.options.exact import MOST_MODELS
from varsel.search.exact.driver import Run
from varsel.search.exact.incumbents import Incumbents
from varsel.search.exact.rules import FREE, IN, OUT
from varsel.search.exact.tree import Task
from varsel.search.outcome import Certificate, Outcome, Scored
from varsel.search.ties import TIE

_MOST_NAMED = 20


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

    unseen = incumbents.lower_bounds(task.bounds for task in tasks)
    # A model that was turned away is over a limit that the incumbents have lowered.
    lowered = incumbents.usable & (incumbents.limits < 2 * problem.baseline.null_deviance)
    unlisted = np.minimum(unseen, np.where(lowered, incumbents.limits * (1 - 4 * TIE), np.inf))
    loss, least, floor = _losses(incumbents, best, unseen, unlisted)
    return Outcome(
        chosen=best.subset,
        models=models,
        criterion=criterion,
        method="best subset of each size" if by_size else "best subset",
        evaluated=run.nodes,
        notes=(*_settled(incumbents, tasks, unseen), *_notes(incumbents, len(models))),
        figures={"proved": _proved(models, unseen)} if by_size else {},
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
    loss, least = _losses(incumbents, incumbents.best(), unseen)
    least = min(loss, least)
    sizes = f"  {np.count_nonzero(unseen < np.inf)} sizes open" if incumbents.by_size else ""
    return (
        f"{incumbents.criterion.label} {sign * loss:.6g}  bound {sign * least:.6g}  "
        f"gap {loss - least:.3g}{sizes}"
    )


def _losses(incumbents: Incumbents, best: Scored | None, *bounds: np.ndarray) -> list[float]:
    """The best model's loss, then the least loss under each set of bounds on the deviance."""
    baseline, count = incumbents.problem.baseline, len(incumbents.limits)
    deviances = np.array([np.full(count, best.deviance if best else np.inf), *bounds])
    ranks = np.empty(deviances.shape, int)
    ranks[0] = best.rank if best else 0
    ranks[1:] = np.arange(count) + (incumbents.by_size and baseline.intercept)
    with np.errstate(all="ignore"):  # A task that was never started has the bound 0.
        losses = incumbents.criterion.loss(np.maximum(deviances, 1e-300), ranks, baseline)
    return list(np.where(deviances < np.inf, losses, np.inf).min(axis=1).tolist())


def _proved(models: list[Scored], unseen: np.ndarray) -> np.ndarray:
    return unseen[[len(model.subset) for model in models]] >= [model.deviance for model in models]


def _settled(incumbents: Incumbents, tasks: list[Task], unseen: np.ndarray) -> Iterator[str]:
    """What a stopped search has shown about the models that it did not reach."""
    if not tasks or incumbents.by_size:
        return
    terms, baseline = incumbents.problem.terms, incumbents.problem.baseline
    states, facts = np.array([task.state for task in tasks]), []
    free = Task.whole(incumbents).state == FREE
    for verb, state in ("holds", IN), ("lacks", OUT):
        if names := terms.names_of(np.flatnonzero(free & (states == state).all(axis=0))):
            more = f" and {len(names) - _MOST_NAMED} more" * (len(names) > _MOST_NAMED)
            facts.append(f"{verb} {', '.join(names[:_MOST_NAMED])}{more}")
    fewest, most = (np.flatnonzero(unseen < np.inf)[[0, -1]] - baseline.intercept).tolist()
    if fewest > 0 or most < incumbents.usable.sum() - 1 - baseline.intercept:
        facts.append(f"has from {max(fewest, 0)} to {most} columns")
    if facts:
        yield f"The search proved that any better model {'; '.join(facts)}."


def _notes(incumbents: Incumbents, kept: int) -> Iterator[str]:
    criterion, rules, terms = incumbents.criterion, incumbents.rules, incumbents.problem.terms
    unlimited = rules.most == len(terms) and rules.only_marginality
    if unlimited and not (criterion.penalises or incumbents.by_size):
        yield (
            f"No term can make {criterion.label} worse, so it always picks the full model. "
            "Set `max_size`, or use another criterion."
        )
    if incumbents.by_size and criterion.penalises and len(terms.spare) > len(terms):
        yield (
            f"Some terms have several columns, so the best model by {criterion.label} need "
            "not be the best-fitting one of its size. `best` without `by_size` proves that model."
        )
    if incumbents.within is not None and kept == MOST_MODELS:
        yield f"Only the best {MOST_MODELS:,} models `within` that distance are kept."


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
