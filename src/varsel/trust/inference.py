"""Intervals that allow for the selection: simultaneous ones, or from data that it never saw."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from varsel.distributions import critical_value, two_sided_p
from varsel.errors import InputError
from varsel.estimate import Estimate
from varsel.folds import hold_out
from varsel.model.fit import Fit
from varsel.model.problem import Problem
from varsel.model.wald import on_estimates
from varsel.model.wrapper import Wrapper
from varsel.options.trust import InferOptions
from varsel.sample import Sample
from varsel.search.validation import measure_named
from varsel.show.blocks import Heading, Sentence, Table
from varsel.show.page import Page
from varsel.terms import INTERCEPT, Subset
from varsel.trust.full_model import FullModel, sandwich
from varsel.trust.posi import MOST_COLUMNS, LargestT
from varsel.trust.resampling import Draws, Levels, part_of
from varsel.trust.study import Finding, Study

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_TARGET = (
    "Each interval is for a coefficient of the chosen model, adjusted for its other terms alone. "
    "That is no causal effect; see `effect`."
)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Inference(Finding):
    """Intervals for the coefficients of the chosen model that keep their level after selection.

    Attributes
    ----------
    kind
        "posi", "scheffe", "randomised" or "split".
    coefficients
        `estimate`, `std_error`, `p`, the interval from `lower` to `upper`, and any odds or rate
        ratio with its own. Simultaneous intervals have the ordinary ones beside them.
    multiplier
        How many standard errors a selected term's simultaneous interval reaches to each side.
    explanation
        What the intervals are for, and what they assume.
    remarks
        What the fit says of itself, such as which covariance it has.
    """

    kind: str
    level: float
    coefficients: pd.DataFrame
    explanation: str
    remarks: tuple[str, ...] = ()
    multiplier: float | None = None
    ratio: str | None = None

    in_json = ("kind", "level", "multiplier", "explanation", "remarks", "coefficients")

    def plot(self) -> Figure:
        """The slopes, or their ratios, with their intervals, as a matplotlib figure."""
        from varsel.show import plots

        slopes = self.coefficients[~self.coefficients.index.str.endswith(INTERCEPT)]
        what = f"with its {100 * self.level:g}% interval"
        if self.ratio:
            return plots.forest(slopes, self.ratio, what)
        return plots.coefficients(slopes, f"Coefficient, {what}")

    def body(self) -> Page:
        caption = f"{100 * self.level:g}% intervals that allow for the selection"
        shown = self.coefficients
        if self.ratio:
            shown = shown[["estimate", "std_error", "p", self.ratio, "ratio_lower", "ratio_upper"]]
        return Page(
            Heading("Inference after selection"),
            Table(shown, caption) if self.terms else Sentence("No term was chosen."),
            map(Sentence, (self.explanation, *self.remarks)),
        )


def infer(study: Study, options: InferOptions) -> Inference:
    """A method that the user names takes the space's covariance. The default is more careful."""
    method, careful = options.method, options.method in (None, "simultaneous", "randomised")
    splits = options.fraction is not None or options.group_by is not None
    if method == "split" or (method is None and splits):
        return _split(study, options, careful)
    if options.fraction is not None and method != "randomised":
        raise InputError('`fraction` goes with `method="split"` or `method="randomised"`.')
    # Randomising divides the variance, so it wants an estimate that errs to neither side.
    if full := FullModel.of(study.for_intervals(), careful, 0.5 if method == "randomised" else 1):
        return (_randomised if method == "randomised" else _simultaneous)(study, full, options)
    if method is None:
        return _split(study, options, careful)
    reason = "it has no finite fit" if study.problem.everything else "there are too few rows for it"
    raise InputError(f'These intervals need the full model, and {reason}. Use `method="split"`.')


def _split(study: Study, options: InferOptions, careful: bool) -> Inference:
    problem = study.problem
    sample = problem.rows("Sample splitting")
    if study.ordered and study.groups is None:
        share = 1 - part_of(problem.n, options.fraction, "rows") / problem.n
        first, second = hold_out(problem.n, share, ordered=True, gap=study.gap)
        which = f"the first {len(first):,} rows"
    else:
        first = Draws(study, "subsample", options.fraction).rows(0)
        second = np.setdiff1d(np.arange(problem.n), first)
        which = f"{len(first):,} rows drawn at random (seed {study.seed})"
    outcome, rest = study.search(problem.take(first)).uninterrupted(), study.for_intervals(second)
    fit = Fit.of(rest, outcome.chosen, study.design.recipe, firth=study.search.firth)
    if fit.residual_df <= 0:
        raise InputError(
            f"The {len(second)} rows left cannot estimate the {len(outcome.chosen)} chosen terms. "
            "Lower `fraction`, or set `max_size`."
        )
    estimate, columns = fit.estimate, problem.terms.columns(outcome.chosen)
    robust = (
        sandwich(rest, replace(estimate, columns=columns[estimate.columns])) if careful else None
    )
    if robust is not None:
        fit = replace(fit, estimate=replace(estimate, robust_root=robust))
    levels = Levels(sample.x, problem.terms)
    undefined = levels.undefined(levels.lost(second), outcome.chosen)
    table = fit.coefficients_at(options.level)
    table[np.isin(np.append(columns, -1)[fit.shown_columns], undefined)] = np.nan
    blank = "The estimating rows lack a rare level, so some coefficients are blank."
    return Inference(
        **study.describe(outcome, estimate.trouble, blank * bool(undefined)),
        remarks=estimate.notes,
        kind="split",
        level=options.level,
        ratio=problem.family.ratio,
        coefficients=table,
        explanation=(
            f"The search saw only {which}, so its choice may differ from that on all the rows. "
            f"The estimates come from {len(second):,} other rows, and each interval holds by "
            f"itself. {_TARGET} They assume {_assumption(estimate, robust is not None)}."
        ),
    )


def _simultaneous(study: Study, full: FullModel, options: InferOptions) -> Inference:
    problem, outcome, level = study.problem, study.choice(), options.level
    limit = study.search.max_size
    max_size = len(problem.terms) if limit is None else max(limit, len(outcome.chosen))
    free = full.submodels(max_size)
    posi = options.method != "scheffe" and 0 < len(free.owner) <= MOST_COLUMNS
    if options.method == "posi" and len(free.owner) > MOST_COLUMNS:
        raise InputError(f'PoSI takes at most {MOST_COLUMNS} columns. Use `method="scheffe"`.')
    largest = free.posi(study.seed, options.threads) if posi else free.scheffe()

    estimate = full.problem.estimate(outcome.chosen, study.search.firth)
    slopes = slice(estimate.intercepts, None)
    errors = replace(estimate, dispersion=full.estimate.dispersion).standard_errors[slopes]
    if full.estimate.robust_root is not None or full.careful:
        errors = np.fmax(errors, np.linalg.norm(full.projection(estimate) @ full.noise, axis=1))
    # A forced coefficient is not selected, but it does move with the terms that are.
    owners = estimate.owners[slopes]
    forced = np.flatnonzero(np.isin(problem.terms.owner[owners], problem.forced))
    each: list[LargestT] = [largest] * len(owners)
    for slope, own in zip(forced, full.around_forced(estimate, forced, max_size), strict=True):
        share = 1 / len(forced)
        each[slope] = own.posi(study.seed, options.threads, True, share) if posi else own.scheffe()
    reach = {own: own.quantile(level) for own in {*each, largest}}
    p = [float(own.tail(t)) for own, t in zip(each, estimate.slopes / errors, strict=True)]
    table = _table(problem, estimate, estimate.slopes, errors, [reach[own] for own in each], p)
    ordinary = critical_value(level, estimate.df) * estimate.standard_errors[slopes]
    table.insert(5, "ordinary_lower", estimate.slopes - ordinary)
    table.insert(6, "ordinary_upper", estimate.slopes + ordinary)

    sizes = f" of up to {max_size} terms" * (posi and max_size < len(problem.terms))
    apart = " A forced term's interval holds by itself, and is narrower." * bool(len(forced))
    return Inference(
        **study.describe(outcome, estimate.trouble),
        remarks=estimate.notes,
        kind="posi" if posi else "scheffe",
        level=level,
        ratio=problem.family.ratio,
        coefficients=table,
        multiplier=reach[largest],
        explanation=(
            f"{'PoSI' if posi else 'Scheffé'} intervals reach {reach[largest]:.2f} standard errors "
            f"to each side. They and their p-values hold at once for every model{sizes}, however "
            f"it was chosen.{apart} {_TARGET} They assume a correct full model, "
            f"{_assumption(full.estimate, full.careful)}."
        ),
    )


class _Blinded(Wrapper):
    """A problem whose search must see nothing of the data but the estimates that it is given."""

    def again(self, inner: Problem) -> Problem:
        raise self.refusal()

    def estimate(self, subset: Subset, firth: bool = False) -> Estimate:
        raise self.refusal()

    def rows(self, purpose: str) -> Sample:
        raise self.refusal()

    @staticmethod
    def refusal() -> InputError:
        return InputError(
            "This search looks at the rows or the fits, which the randomised method must keep "
            'from it. Use the exact or a stepwise search by a criterion, or `method="split"`.'
        )


def _randomised(study: Study, full: FullModel, options: InferOptions) -> Inference:
    """Noise is added to the estimates for the search, and taken from them for the intervals.

    In the right proportions the two are independent (Rasines and Young 2023).
    """
    problem, whole = study.problem, full.estimate
    share = 0.5 if options.fraction is None else options.fraction
    noise = full.noise @ np.random.default_rng(study.seed).normal(size=full.noise.shape[1])
    odds = ((1 - share) / share) ** 0.5
    blurred = whole.centred_coefficients.copy()
    blurred[whole.intercepts :] += odds * np.linalg.solve(full.whiten, noise)
    seen = replace(
        whole, centred_coefficients=blurred, robust_root=whole.covariance_root / share**0.5
    )
    blinded = _Blinded.around(problem.fitted, sample=None)
    if any(measure_named(value) for value in vars(study.search).values()):
        raise blinded.refusal()
    outcome = study.search(on_estimates(blinded, seen, blinded.again)).uninterrupted()
    if outcome.penalised is not None:
        raise blinded.refusal()

    estimate = full.problem.estimate(outcome.chosen)
    projection = full.projection(estimate)
    slopes = projection @ (full.whiten @ whole.slopes - noise / odds)
    errors = np.linalg.norm(projection @ full.noise, axis=1) / (1 - share) ** 0.5
    reach, p = critical_value(options.level, whole.df), two_sided_p(slopes / errors, whole.df)
    return Inference(
        **study.describe(outcome),
        remarks=whole.notes,
        kind="randomised",
        level=options.level,
        ratio=problem.family.ratio,
        coefficients=_table(problem, estimate, slopes, errors, reach, p),
        explanation=(
            f"The search saw the full model's estimates with added noise (seed {study.seed}). "
            f"That left it {share:.0%} of the information, so its choice may not be the usual. "
            f"The intervals use the rest, and each holds by itself. {_TARGET} They assume a "
            f"correct full model, {_assumption(whole, full.careful)}."
        ),
    )


def _table(
    problem: Problem, like: Estimate, slopes: np.ndarray, errors: np.ndarray, reach: Any, p: Any
) -> pd.DataFrame:
    lower, upper = slopes - reach * errors, slopes + reach * errors
    table = {"estimate": slopes, "std_error": errors, "p": p, "lower": lower, "upper": upper}
    if ratio := problem.family.ratio:
        with np.errstate(over="ignore"):
            ratios = np.exp([slopes, lower, upper])
        table |= zip((ratio, "ratio_lower", "ratio_upper"), ratios, strict=True)
    names = like.names(problem.terms.column_names)[like.intercepts :]
    return pd.DataFrame(table, pd.Index(names, name="term"), dtype=float)


def _assumption(estimate: Estimate, careful: bool) -> str:
    if estimate.robust_root is not None:
        return "the same covariance as the model's own errors, and a large sample"
    if careful:
        return "independent rows whose variances may differ, and a large sample"
    return "independent rows with the variance that the model states"
