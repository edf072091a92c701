"""What an exact search has shown, whether or not it ran to the end."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from varsel.errors import InputError
from varsel.search.exact.driver import Run
from varsel.search.exact.incumbents import MOST_MODELS, Incumbents
from varsel.search.outcome import Outcome, Scored


@dataclass(frozen=True, kw_only=True)
class Proof(Outcome):
    bound: float
    """No allowed model has a better criterion than this."""
    gap: float
    """From the chosen model's criterion to the bound; 0 once nothing can beat it."""
    stopped: str | None
    """Why it is not proved: "time limit", "interrupt", "node limit", "too many models" or
    "unreliable fit"."""
    nodes: int
    bounds: Mapping[int, float] = field(default_factory=dict)
    """By size: a lower bound on the deviance, which is the best model's where that is proved."""


def conclude(run: Run, interrupted: bool) -> Proof:
    incumbents, problem = run.incumbents, run.incumbents.problem
    tasks = [task for task in run.open_tasks() if (task.bounds <= incumbents.limits).any()]
    stopped = None
    if tasks:
        reasons = [task.hopeless for task in tasks if task.hopeless]
        stopped = "node limit" if run.nodes >= run.node_limit else "time limit"
        stopped = (
            "interrupt" if interrupted else reasons[0] if len(reasons) == len(tasks) else stopped
        )
        incumbents.consider(problem.terms.with_parents(problem.forced))
    best, models = incumbents.best(), incumbents.models()
    if best is None:
        raise InputError(_nothing_found(incumbents, stopped))
    if not (stopped or problem.reliable(best.subset)):
        stopped = "unreliable fit"

    unseen = incumbents.lower_bounds(task.bounds for task in tasks)
    loss, least = _losses(incumbents, best, unseen)
    bounds = {}
    if incumbents.by_size:
        for model in incumbents.leaders():
            unseen[len(model.subset)] = min(unseen[len(model.subset)], model.deviance)
        bounds = {size: bound for size, bound in enumerate(unseen.tolist()) if bound < math.inf}
    return Proof(
        chosen=best.subset,
        models=models,
        criterion=incumbents.criterion,
        method="best subset of each size" if incumbents.by_size else "best subset",
        evaluated=run.nodes,
        optimal=stopped is None,
        notes=_notes(incumbents, len(models)),
        bound=incumbents.criterion.sign * least,
        gap=loss - least if least < loss else 0.0,
        stopped=stopped,
        nodes=run.nodes,
        bounds=bounds,
    )


def standing(run: Run) -> str:
    """The incumbent, the bound and the gap, for a progress bar."""
    incumbents, sign = run.incumbents, run.incumbents.criterion.sign
    unseen = incumbents.lower_bounds(task.bounds for task in run.open_tasks())
    loss, least = _losses(incumbents, incumbents.best(), unseen)
    sizes = f"  {np.count_nonzero(unseen < np.inf)} sizes open" if incumbents.by_size else ""
    return (
        f"{incumbents.criterion.label} {sign * loss:.6g}  bound {sign * least:.6g}  "
        f"gap {loss - least:.3g}{sizes}"
    )


def _losses(incumbents: Incumbents, best: Scored | None, unseen: np.ndarray) -> tuple[float, float]:
    """The best model's loss, and the least that any model could have."""
    criterion, baseline = incumbents.criterion, incumbents.problem.baseline
    loss = math.inf if best is None else float(criterion.loss(best.deviance, best.rank, baseline))
    sizes = np.flatnonzero(unseen < np.inf)
    if not len(sizes):
        return loss, loss
    ranks = sizes + (incumbents.by_size and baseline.intercept)
    with np.errstate(divide="ignore"):  # a task that was never started has the bound 0
        return loss, min(loss, float(criterion.loss(unseen[sizes], ranks, baseline).min()))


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
