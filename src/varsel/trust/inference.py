"""Intervals that allow for the selection: simultaneous ones, or from rows that it never saw."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from varsel.errors import InputError
from varsel.estimate import Estimate
from varsel.folds import hold_out
from varsel.linalg import Triangle
from varsel.model.fit import Fit
from varsel.model.problem import Problem
from varsel.search.outcome import Outcome
from varsel.show.blocks import Heading, Sentence, Table
from varsel.show.page import Page
from varsel.terms import INTERCEPT
from varsel.trust.posi import LargestT, coefficient_count, largest_cosines
from varsel.trust.resampling import Draws, Levels, part_of
from varsel.trust.study import Finding, Study

if TYPE_CHECKING:
    from matplotlib.figure import Figure


# PoSI's work is the number of coefficients in all submodels times the number of columns.
_QUICK_WORK = 5e6
_MOST_WORK = 3e8


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Inference(Finding):
    """Intervals for the coefficients of the chosen model that keep their level after selection.

    Attributes
    ----------
    kind
        "posi", "scheffe" or "split".
    coefficients
        `estimate`, `std_error`, `p`, and the interval from `lower` to `upper`. Simultaneous
        intervals have the ordinary ones beside them, and leave out the intercept.
    multiplier
        How many standard errors a simultaneous interval reaches to each side.
    """

    kind: str
    level: float
    coefficients: pd.DataFrame
    explanation: str
    multiplier: float | None = None

    in_json = ("kind", "level", "multiplier", "explanation", "coefficients")

    def plot(self) -> Figure:
        """The slopes with their intervals, as a matplotlib figure."""
        from varsel.show import plots

        slopes = self.coefficients.drop(index=INTERCEPT, errors="ignore")
        return plots.coefficients(slopes, f"Coefficient, with its {100 * self.level:g}% interval")

    def body(self) -> Page:
        caption = f"{100 * self.level:g}% intervals that allow for the selection"
        return Page(
            Heading("Inference after selection"),
            Table(self.coefficients, caption) if self.terms else Sentence("No term was chosen."),
            Sentence(self.explanation),
        )


def infer(
    study: Study,
    method: str | None = None,
    level: float = 0.95,
    fraction: float | None = None,
    threads: int | None = None,
) -> Inference:
    splits = fraction is not None or study.groups is not None
    if method == "split" or (method is None and splits):
        return _split(study, level, fraction)
    if splits:
        raise InputError('`fraction` and `group_by` go with `method="split"`.')
    everything = study.problem.everything
    full = None if everything is None else study.problem.estimate(everything)
    if full is not None and not full.trouble:
        outcome = study.choice()
        return _simultaneous(study, outcome, full, method, level, threads)
    if method is None:
        return _split(study, level, fraction)
    reason = "there are too few rows for it" if full is None else "it has no finite fit"
    raise InputError(
        f'Simultaneous intervals need the full model, and {reason}. Use `method="split"`.'
    )


def _split(study: Study, level: float, fraction: float | None) -> Inference:
    problem = study.problem
    sample = problem.rows("Sample splitting")
    if study.ordered and study.groups is None:
        share = 1 - part_of(problem.n, fraction, "rows") / problem.n
        first, second = hold_out(problem.n, share, ordered=True, gap=study.gap)
        which = f"the first {len(first):,} rows"
    else:
        first = Draws(study, "subsample", fraction).rows(0)
        second = np.setdiff1d(np.arange(problem.n), first)
        which = f"{len(first):,} rows drawn at random (seed {study.seed})"
    outcome = study.search(problem.take(first)).uninterrupted()
    fit = Fit.of(
        problem.take(second), outcome.chosen, study.design.recipe, firth=study.search.firth
    )
    if not fit.residual_df:
        raise InputError(
            f"The {len(second)} rows left cannot estimate the {len(outcome.chosen)} chosen terms. "
            "Lower `fraction`, or set `max_size`."
        )
    levels = Levels(sample.x, problem.terms)
    undefined = levels.undefined(levels.lost(second), outcome.chosen)
    columns = np.append(problem.terms.columns(outcome.chosen), -1)[fit.shown_columns]
    table = fit.coefficients_at(level)
    table[np.isin(columns, undefined)] = np.nan
    blank = "The estimating rows lack a rare level, so some coefficients are blank."
    estimate = fit.estimate
    return Inference(
        **study.describe(outcome, estimate.trouble, *estimate.notes, blank * bool(undefined)),
        kind="split",
        level=level,
        coefficients=table,
        explanation=(
            f"The search saw only {which}, so its choice may differ from that on all the rows. "
            f"The estimates come from {len(second):,} other rows, and each interval holds for its "
            "own coefficient."
        ),
    )


def _simultaneous(
    study: Study,
    outcome: Outcome,
    full: Estimate,
    method: str | None,
    level: float,
    threads: int | None,
) -> Inference:
    problem = study.problem
    limit = study.search.max_size
    max_size = len(problem.terms) if limit is None else max(limit, len(outcome.chosen))
    posi = (
        len(outcome.chosen) > 0 and method != "scheffe" and _affordable(problem, max_size, method)
    )
    cosines = np.ones(1)
    if posi:
        cosines = largest_cosines(problem, _weighted(problem, full), max_size, study.seed, threads)
    largest = LargestT(max(len(full.slopes), 1), full.df, cosines)
    multiplier = largest.quantile(level)

    fit = Fit.of(problem, outcome.chosen, study.design.recipe, firth=study.search.firth)
    estimate, lead = problem.estimate(outcome.chosen, study.search.firth), full.intercepts
    names = pd.Index(estimate.names(problem.terms.column_names)[lead:], name="term")
    slopes, errors = estimate.slopes, replace(estimate, dispersion=full.dispersion).standard_errors
    ordinary = fit.coefficients_at(level).dropna(subset="estimate").iloc[lead:]
    table = {
        "estimate": slopes,
        "std_error": errors[lead:],
        "p": largest.tail(slopes / errors[lead:]),
        "lower": slopes - multiplier * errors[lead:],
        "upper": slopes + multiplier * errors[lead:],
        "ordinary_lower": ordinary["lower"].to_numpy(),
        "ordinary_upper": ordinary["upper"].to_numpy(),
    }
    sizes = f" of up to {max_size} terms" * (posi and max_size < len(problem.terms))
    basis = "The error variance is the full model's."
    if not problem.family.gaussian:
        basis = "For this family they are a large-sample approximation."
    return Inference(
        **study.describe(outcome, estimate.trouble, *estimate.notes),
        kind="posi" if posi else "scheffe",
        level=level,
        coefficients=pd.DataFrame(table, names),
        multiplier=multiplier,
        explanation=(
            f"{'PoSI' if posi else 'Scheffé'} intervals reach {multiplier:.2f} standard errors to "
            f"each side. They and their p-values hold at once for every coefficient of every "
            f"model{sizes}, however it was chosen. {basis}"
        ),
    )


def _affordable(problem: Problem, max_size: int, method: str | None) -> bool:
    work = coefficient_count(problem, min(max_size, 40)) * len(problem.terms.owner)
    if method == "posi" and work > _MOST_WORK:
        raise InputError(
            f"{len(problem.terms)} terms have too many submodels for PoSI. Set `max_size`, or use "
            '`method="scheffe"`.'
        )
    return method == "posi" or work <= _QUICK_WORK


def _weighted(problem: Problem, full: Estimate) -> Triangle:
    """The design, with each row weighted by its information under the full model."""
    if problem.least_squares:
        return problem.triangle
    sample = problem.rows("PoSI")
    weights = problem.working(full.at(sample), sample)[0]
    return Triangle.of(replace(sample, weights=np.maximum(weights, 1e-30 * weights.max())))
