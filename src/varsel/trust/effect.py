"""One term's effect, with its controls chosen by double selection.

A confounder that the term explains well adds little to the fit, so a search for the response alone
leaves it out, and the effect is biased. A second search, for the term itself, brings it back
(Belloni, Chernozhukov and Hansen 2014).
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from varsel.errors import InputError
from varsel.model.fit import Fit
from varsel.model.linear import LinearProblem
from varsel.model.problem import Problem
from varsel.sample import Sample
from varsel.search.outcome import Outcome, Search
from varsel.show.blocks import Facts, Heading, Sentence, Table
from varsel.show.page import Page
from varsel.terms import Subset
from varsel.trust.full_model import sandwich
from varsel.trust.study import Finding, Study


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Effect(Finding):
    """The effect of one term, adjusted for controls that predict either it or the response.

    Attributes
    ----------
    estimate, std_error, lower, upper, p
        Numbers or, if the term has several coefficients, a series of each.
    coefficients
        The same as a table, with any odds or rate ratio.
    controls
        The other terms in the model.
    for_response, for_term
        The controls that each of the two searches chose.
    """

    term: str
    level: float
    coefficients: pd.DataFrame
    controls: list[str]
    for_response: list[str]
    for_term: list[str]
    errors: str
    """What the standard errors assume."""

    in_json = (
        *("term", "level", "estimate", "std_error", "lower", "upper", "p", "coefficients"),
        *("controls", "for_response", "for_term"),
    )

    estimate, std_error, lower, upper, p = (
        property(lambda self, name=name: self.coefficients[name].squeeze())  # type: ignore[misc]
        for name in ("estimate", "std_error", "lower", "upper", "p")
    )

    def body(self) -> Page:
        return Page(
            Heading(f"The effect of {self.term}"),
            Table(self.coefficients, f"With its {100 * self.level:g}% interval"),
            Facts({"Predict the response": self.for_response, "Predict the term": self.for_term}),
            Sentence(
                "The controls are those that either search chose. The estimate is causal only if "
                "every confounder is among the candidates, few of them matter, and none is itself "
                f"affected by {self.term}. The standard errors assume {self.errors}."
            ),
        )


def effect(study: Study, name: str, level: float) -> Effect:
    problem, terms, fitted = study.problem, study.problem.terms, study.for_intervals()
    term = terms.index(name)
    name, forced = terms.names[term], terms.with_parents((*problem.forced, term))
    if users := [terms.names[child] for child, own in terms.parents.items() if term in own]:
        raise InputError(
            f"With {users[0]!r} among the candidates, {name!r} has no single effect. Give it to "
            "`exclude`."
        )
    search = study.search.adjusted(max_size=study.search.max_size and study.search.max_size + 1)
    outcome = search(problem.forcing(forced)).uninterrupted()
    for_term = _predictors_of(term, fitted, search, tuple(set(forced) - {term}))
    chosen = terms.with_parents({*outcome.chosen, *(t for each in for_term for t in each.chosen)})
    fit = Fit.of(fitted, chosen, study.design.recipe, firth=search.firth)
    columns, estimate = terms.columns(chosen), fit.estimate
    others = fitted.triangle.score(columns[terms.owner[columns] != term])[1]
    if others == len(estimate.columns) or fit.residual_df <= 0:
        raise InputError(
            f"The controls determine {name!r} exactly, so its effect cannot be told from theirs. "
            "Give those that restate it to `exclude`."
        )
    robust = sandwich(fitted, replace(estimate, columns=columns[estimate.columns]))
    errors = "independent rows" + ", whose variances may differ" * (robust is not None)
    if robust is not None:
        fit = replace(fit, estimate=replace(estimate, robust_root=robust))
    own = np.append(terms.owner[columns], -1)[fit.shown_columns] == term
    stopped = [each.stopped for each in for_term if each.stopped]
    early = f"The search for what predicts {name} stopped early." * bool(stopped)
    described = study.describe(outcome, estimate.trouble, early, *estimate.notes)
    described["terms"] = terms.names_of(chosen)
    return Effect(
        **described,
        term=name,
        level=level,
        coefficients=fit.coefficients_at(level)[own],
        controls=terms.names_of(t for t in chosen if t != term),
        for_response=terms.names_of(t for t in outcome.chosen if t != term),
        for_term=terms.names_of(sorted({t for each in for_term for t in each.chosen} - {term})),
        errors=errors if estimate.robust_root is None else "the covariance named above",
    )


def _predictors_of(term: int, problem: Problem, search: Search, forced: Subset) -> list[Outcome]:
    """Least squares for each of a term's columns, in which its own columns are blank."""
    terms, triangle, sample = problem.terms, problem.triangle, problem.sample
    own = terms.owner == term
    plain = {"firth": False, "test": None, "signs": None, "max_p": None, "min_size": None}
    search = search.adjusted(**plain)
    if isinstance(search.criterion, str):
        search = search.adjusted(criterion=search.criterion.casefold().removeprefix("q"))
    outcomes = []
    for column in np.flatnonzero(own & ~terms.spare & (triangle.norms[:-1] > 0)):
        if sample is None:
            order = np.append(np.where(own, -1, np.arange(len(own))), column)
            moved = triangle.reindexed(order)
            parts = {part: vars(moved)[part][..., :-1] for part in ("matrix", "origin", "excess")}
            rows = triangle.merge([replace(moved, **parts)])
            linear: Problem = LinearProblem(terms=terms, triangle=rows, forced=forced)
        else:
            x, y = sample.x * ~own, sample.x[:, column]
            other = Sample(x, y, sample.weights, intercept=sample.intercept)
            linear = LinearProblem.of(other, terms, forced=forced)
        outcomes.append(search(linear).uninterrupted())
    return outcomes
