"""Averaging over the best models, with Akaike or BIC weights."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import logsumexp, softmax

from varsel.compiled import clock
from varsel.criteria import Criterion, resolve
from varsel.distributions import critical_value
from varsel.errors import InputError
from varsel.estimate import Estimate
from varsel.families import NewRows
from varsel.model.problem import Problem
from varsel.model.regression import Regression
from varsel.search.outcome import Outcome, Scored, Search
from varsel.show.blocks import Heading, Sentence
from varsel.show.page import Page
from varsel.show.progress import progress
from varsel.terms import Subset
from varsel.trust.coverage import log_count, log_total
from varsel.trust.study import Finding, Study, leading, percentages, side_by_side

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_NEGLIGIBLE = 0.001
"""A pooled model costs a fit for each imputation, so those in this last share are left out."""
_LEAST_SECONDS = 5.0
"""For the fits, even if the search used up the time limit."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Average(Finding):
    """Many models at once, each weighted in proportion to exp(−criterion / 2).

    Attributes
    ----------
    models
        The kept models, best first, with the criterion, its distance `delta` from the best, the
        `weight` and the `cumulative` weight.
    importance
        The total weight of the models that hold each term, the highest first.
    coefficients
        The averaged `estimate`, in which an absent term counts as 0, its unconditional
        `std_error`, the 95% interval from `lower` to `upper`, and the average `when_included`.
    coverage
        A proved lower bound on the kept models' share of the weight of all models.
    """

    criterion: str
    coverage: float
    models: pd.DataFrame
    importance: pd.Series
    coefficients: pd.DataFrame
    _label: str
    _union: Regression
    """A model with every term that any of them has, which makes the columns of new rows."""
    _columns: np.ndarray
    """The design columns that the recipe makes."""
    _estimates: Sequence[Estimate]

    in_json = ("criterion", "coverage", "models", "importance", "coefficients")

    def predict(
        self,
        new: Any,
        interval: str | None = None,
        level: float = 0.95,
        *,
        times: Any = None,
    ) -> pd.Series | pd.DataFrame:
        """The weighted mean of the models' predictions, on the scale of the response.

        An `interval` of "confidence" or "prediction" adds `lower` and `upper`. It allows for the
        spread between the models as well as within them. `times` is as in `Fit.predict`.
        """
        recipe, family, weights = self._union.recipe, self._union.family, self.models["weight"]
        frame = recipe.frame(new)
        asked = self._union.predict(frame.head(1), interval, level, times=times)  # checks them
        x, offset = self._union.linear_predictor(frame)[0], recipe.offset(frame)
        absorbed, shared = recipe.absorbed(frame), NewRows(x, x, classes=recipe.target.classes)
        if times is not None:
            shared = shared._replace(times=asked.columns.to_numpy(), strata=recipe.strata(frame))
        means: Any = 0.0
        moments, origin = np.zeros((2, len(frame))), None
        for weight, estimate in zip(weights, self._estimates, strict=True):
            own = x[:, self._columns.searchsorted(estimate.columns)]
            eta = estimate.linear_predictor(own, offset)
            eta = eta if absorbed is None else eta + estimate.effects_at(absorbed)
            rows = shared._replace(x=own, eta=eta)
            columns = family.predict(estimate, rows)
            means += weight * np.column_stack([*columns.values()])
            if interval is None:
                continue
            origin = rows.eta if origin is None else origin
            variance, shift = estimate.variance_at(own), rows.eta - origin
            if interval == "prediction":
                variance += family.scatter(estimate, np.ones(1))
            moments += weight * np.array([shift, variance + shift**2])
        table = pd.DataFrame(means, frame.index, list(columns))
        if origin is None:
            return table["prediction"].rename(self.response) if "prediction" in table else table
        reach = critical_value(level, self._estimates[0].df) * np.sqrt(moments[1] - moments[0] ** 2)
        lower, upper = family.limits(origin + moments[0], reach)
        return table.assign(lower=lower, upper=upper)

    def plot(self) -> Figure:
        """The importance of each term, as a matplotlib figure."""
        from varsel.show import plots

        return plots.shares(self.importance, self.terms, f"Importance by {self._label} weight")

    def body(self) -> Page:
        share = math.floor(1000 * self.coverage + 1e-6) / 1000
        importance = percentages(self.importance, self.terms)
        return Page(
            Heading("Model averaging"),
            Sentence(
                f"Weights are by {self._label}, over {len(self.models):,} models. These are proved "
                f"to hold at least {share:.1%} of the weight of all models."
            ),
            leading(self.models, "The best models", 10),
            leading(importance, "The weight of the models that hold each term"),
            leading(self.coefficients, "Averaged coefficients"),
            Sentence(
                "An absent term counts as 0, and the standard errors include the spread between "
                "the models."
            ),
        )


def average(study: Study, top: int, time_limit: float | None) -> Average:
    deadline = clock() + (time_limit or math.inf)
    problem, terms = study.problem, study.problem.terms
    search = study.search.adjusted(top=top, by_size=False)
    outcome = search(problem).uninterrupted()
    criterion = outcome.criterion or resolve(None, problem.baseline)
    if not criterion.likelihood:
        raise InputError(
            f"{criterion.label} gives no model weights. Use aic, aicc, bic or another "
            "information criterion."
        )
    models, losses = _best(problem, outcome, criterion, top)
    estimates, note = _fitted(study, models, softmax(-losses / 2), deadline)
    floor = outcome.certificate.floor if outcome.certificate else -np.inf
    floor = losses[len(estimates) :].min(initial=floor)
    models, losses = models[: len(estimates)], losses[: len(estimates)]
    weights = softmax(-losses / 2)
    held = np.zeros((len(models), len(terms)), bool)
    for row, model in zip(held, models, strict=True):
        row[list(model.subset)] = True
    importance = np.minimum(weights @ held, 1)
    used = np.flatnonzero(held.any(axis=0))
    trouble = next((estimate.trouble for estimate in estimates if estimate.trouble), None)
    table = {
        "size": held.sum(axis=1),
        "terms": [tuple(terms.names_of(model.subset)) for model in models],
        criterion.name: losses,
        "delta": losses - losses[0],
        "weight": weights,
        "cumulative": np.cumsum(weights),
    }
    shares = pd.Series(importance, pd.Index(terms.names, name="term"), name="importance")
    return Average(
        **study.describe(outcome, note, trouble and f"In some of the averaged models: {trouble}"),
        criterion=criterion.name,
        coverage=_coverage(problem, search, floor, criterion, held, losses, importance),
        models=pd.DataFrame(table),
        importance=shares.sort_values(ascending=False, kind="stable"),
        coefficients=_coefficients(problem, estimates, weights),
        _label=criterion.label,
        _union=_union(study, tuple(used.tolist()), estimates[0]),
        _columns=terms.columns(used),
        _estimates=estimates,
    )


def _fitted(
    study: Study, models: list[Scored], weights: np.ndarray, deadline: float
) -> tuple[list[Estimate], str | None]:
    """The estimates of the leading models, and a notice if the time ran out before the rest."""
    estimates, left = list[Estimate](), 1 - np.cumsum(weights)
    deadline = max(deadline, clock() + _LEAST_SECONDS)
    with progress("Averaging", len(models)) as bar:
        for model, rest in zip(models, left, strict=True):
            if clock() > deadline and estimates:
                return estimates, (
                    f"The time limit came after fitting the best {len(estimates):,} of "
                    f"{len(models):,} models. Raise `time_limit` for the rest."
                )
            estimates.append(study.estimate(model.subset))
            bar.update(len(estimates))
            if estimates[0].pooling and rest < _NEGLIGIBLE:
                break
    return estimates, None


def _union(study: Study, used: Subset, best: Estimate) -> Regression:
    """It has the best model's coefficients, and fills gaps as a model of all these terms would."""
    problem = study.problem.fitted
    columns = problem.terms.columns(used).searchsorted(best.columns)
    completion = best.completion and problem.estimate(used).completion
    return Regression(
        recipe=study.design.recipe.cut(problem.terms.names_of(used)),
        family=problem.family,
        baseline=problem.baseline,
        estimate=replace(best, columns=columns, completion=completion),
        standardisers=np.ones(len(best.slopes)),
        sources={},
    )


def _best(
    problem: Problem, outcome: Outcome, criterion: Criterion, top: int
) -> tuple[list[Scored], np.ndarray]:
    """The outcome's models in order, and their losses. Those with the same span are one model."""
    distinct: dict[bytes, Scored] = {}
    for model in sorted(outcome.models, key=lambda model: len(model.subset)):
        distinct.setdefault(problem.triangle.span(problem.terms.columns(model.subset)), model)
    models = list(distinct.values())
    _, deviances, ranks = zip(*models, strict=True)
    losses = criterion.loss(deviances, ranks, problem.baseline)
    order = [i for i in np.argsort(losses, kind="stable")[:top] if np.isfinite(losses[i])]
    if not order:
        raise InputError(f"{criterion.label} is undefined for these models. They need more rows.")
    return [models[i] for i in order], losses[order]


def _coefficients(problem: Problem, estimates: list[Estimate], weights: np.ndarray) -> pd.DataFrame:
    like, columns = estimates[0], [estimate.columns for estimate in estimates]
    union, values = side_by_side(like, columns, [each.coefficients for each in estimates])
    errors = side_by_side(like, columns, [each.standard_errors for each in estimates])[1]
    present = side_by_side(like, columns, [np.ones(len(each.owners)) for each in estimates])[1]
    mean = weights @ values
    error = np.sqrt(weights @ (errors**2 + (values - mean) ** 2))
    reach = critical_value(0.95, like.df) * error
    table = {"estimate": mean, "std_error": error, "lower": mean - reach, "upper": mean + reach}
    with np.errstate(invalid="ignore"):  # a weight may underflow to 0
        table["when_included"] = mean / (weights @ present)
    names = union.names(problem.terms.column_names)
    return pd.DataFrame(table, pd.Index(names, name="coefficient"))


def _coverage(
    problem: Problem,
    search: Search,
    floor: float,
    criterion: Criterion,
    held: np.ndarray,
    losses: np.ndarray,
    importance: np.ndarray,
) -> float:
    """Every model left out has a loss of at least `floor`, and the tree bounds it further."""
    parents, baseline = problem.terms.parents, problem.baseline
    if floor == np.inf:
        return 1.0

    def log_weight(deviances: np.ndarray, ranks: np.ndarray) -> np.ndarray:
        # A penalty need not rise with the rank, so each takes the least from it upwards.
        penalty = criterion.loss(1.0, np.arange(baseline.columns + 2), baseline)
        least = np.minimum.accumulate(penalty[::-1])[::-1]
        fit = criterion.loss(deviances, 0, baseline) - penalty[0]
        return -np.maximum(fit + least[np.minimum(ranks, len(least) - 1)], floor) / 2

    max_size = search.max_size and max(search.max_size, held.sum(axis=1).max())
    marginal = all(held[held[:, child]][:, list(own)].all() for child, own in parents.items())
    depth = [(t not in problem.forced, len(parents.get(t, ()))) for t in range(len(importance))]
    order = sorted(range(len(depth)), key=lambda term: (depth[term], -importance[term]))
    kept, counted = logsumexp(-losses / 2), logsumexp(-np.maximum(losses, floor) / 2)
    everything = min(
        log_count(problem, max_size) - floor / 2,
        log_total(problem, log_weight, order, max_size, marginal),
    )
    with np.errstate(over="ignore"):
        left_out = max(np.exp(everything - kept) - np.exp(counted - kept), 0)
    return float(1 / (1 + left_out))
