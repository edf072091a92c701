"""How much the choice changes when the rows do, in the terms of Heinze, Wallisch and Dunkler."""

from __future__ import annotations

import warnings
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from varsel.errors import InputError
from varsel.estimate import Estimate
from varsel.model.problem import Problem
from varsel.search.outcome import Outcome, Search
from varsel.show.blocks import Heading, Sentence, Table
from varsel.show.page import Page
from varsel.trust.repeats import Repeat, Runner, Tally, changed_default
from varsel.trust.resampling import Draws, Levels
from varsel.trust.study import Finding, Study, leading, percentages, side_by_side

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PAIRED_TERMS = 100


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Stability(Finding):
    """The whole selection, repeated on resampled rows. Frequencies are shares from 0 to 1.

    Attributes
    ----------
    inclusion
        The share of repeats that chose each term, the highest first.
    models
        Each model that was chosen, with its `count`, `frequency` and `cumulative` frequency.
    pairs
        For pairs among the 100 most frequent terms: how often they were chosen `together`, and
        how often that would be `expected` if they were chosen independently.
    coefficients
        Each coefficient in the `full` and the `chosen` model, its resampled `median`, `lower`
        and `upper` (2.5th and 97.5th) percentiles, `rmsd_ratio`, and relative conditional
        `bias_percent`.
    selected, draws
        A row for each repeat: whether it chose each term, and its coefficients.
    tally
        How many repeats were used, failed, lost a level, or ran out of time.
    """

    resampling: str
    seed: int
    tally: Tally
    selected: pd.DataFrame
    draws: pd.DataFrame
    models: pd.DataFrame
    coefficients: pd.DataFrame

    in_json = (
        *("resampling", "seed", "frequency", "inclusion"),
        *("models", "pairs", "coefficients", "tally"),
    )

    @cached_property
    def inclusion(self) -> pd.Series:
        shares = self.selected.mean().rename("inclusion")
        return shares.sort_values(ascending=False, kind="stable")

    @property
    def frequency(self) -> float:
        """The share of repeats that chose exactly the model chosen on all the rows."""
        chosen = tuple(self.terms)
        return float(self.models["frequency"][[t == chosen for t in self.models["terms"]]].sum())

    @cached_property
    def pairs(self) -> pd.DataFrame:
        single = self.inclusion.head(_PAIRED_TERMS)
        held = self.selected[single.index].to_numpy(float)
        first, second = np.triu_indices(len(single), 1)
        return pd.DataFrame(
            {
                "first": single.index[first],
                "second": single.index[second],
                "together": (held.T @ held)[first, second] / len(held),
                "expected": np.outer(single, single)[first, second],
            }
        )

    def plot(self) -> Figure:
        """The inclusion frequencies, as a matplotlib figure."""
        from varsel.show import plots

        return plots.shares(self.inclusion, self.terms, "Inclusion frequency")

    def body(self) -> Page:
        tally = self.tally
        departure = (self.pairs["together"] - self.pairs["expected"]).abs()
        linked = self.pairs.loc[departure[departure >= 0.05].nlargest(5).index]
        frequent = self.coefficients.sort_values("inclusion", ascending=False, kind="stable")
        shown = frequent.drop(columns=["inclusion", "full_se"]).dropna(axis=1, how="all")
        against_full = (
            "An RMSD ratio above 1 means more uncertainty than the full model's standard error. "
            "The bias is how far the estimate exceeds the full model's when chosen."
            if "full" in shown
            else "The full model has no finite, unique fit, so there is no RMSD ratio or bias."
        )
        lost = (
            f"{tally.lost_level:,} repeats lacked a rare level. Their terms count; "
            "the coefficients that depend on that level do not."
        )
        return Page(
            Heading("Stability"),
            Sentence(
                f"The whole search was repeated on {tally.used:,} {self.resampling} (seed "
                f"{self.seed}). It chose the same model as on all the rows in "
                f"{self.frequency:.1%} of them. Different models chosen: {len(self.models):,}."
            ),
            Sentence(lost) if tally.lost_level else None,
            leading(percentages(self.inclusion, self.terms), "How often each term was chosen"),
            leading(self.models, "The most frequent models", 5),
            Table(linked, "Pairs that most attract or replace each other") if len(linked) else None,
            leading(shown, "Coefficients"),
            Sentence(
                "Lower and upper are the 2.5th and 97.5th percentiles, with an absent term counted "
                f"as 0. {against_full}"
            ),
        )


@dataclass(frozen=True, eq=False)
class Reselection:
    """A task whose figures are the design columns, their coefficients, and those undefined."""

    problem: Problem
    draws: Draws
    levels: Levels

    def __call__(self, search: Search, number: int) -> Repeat:
        rows = self.draws.rows(number)
        problem, lost = self.problem.take(rows), self.levels.lost(rows)
        outcome = search(problem)
        estimate = problem.estimate(outcome.chosen, search.firth)
        undefined = self.levels.undefined(lost, outcome.chosen)
        figures = estimate.columns, estimate.coefficients, undefined
        return Repeat.of(outcome, bool(lost), estimate.trouble, *figures)


def stability(
    study: Study,
    runner: Runner,
    repeats: int,
    method: str | None = None,
    fraction: float | None = None,
) -> Stability:
    problem = study.problem
    levels = Levels(problem.rows("Resampling").x, problem.terms)
    outcome = runner.choice(study)
    draws = Draws(study, _method(problem, outcome, method, fraction), fraction)
    done, tally = runner.run(
        "Resampling", Reselection(problem, draws, levels), study.search, repeats
    )

    full = None if problem.everything is None else study.estimate(problem.everything)
    chosen = study.estimate(outcome.chosen)
    selected = np.zeros((len(done), len(problem.terms)), bool)
    for row, repeat in zip(selected, done, strict=True):
        row[list(repeat.chosen)] = True
    values, coefficients = _coefficients(problem, done, selected, chosen, full)
    troubled = (
        f"In {tally.troubled:,} repeats the chosen model separated the response or did not "
        "converge. Their terms count, and their coefficients are left out."
    ) * bool(tally.troubled)
    return Stability(
        **study.describe(
            outcome,
            chosen.trouble,
            *tally.notices("repeats"),
            troubled,
            changed_default(outcome, done),
        ),
        resampling=draws.label,
        seed=study.seed,
        tally=tally,
        selected=pd.DataFrame(selected, columns=pd.Index(problem.terms.names, name="term")),
        draws=values,
        models=_models(problem, done),
        coefficients=coefficients,
    )


def _method(problem: Problem, outcome: Outcome, method: str | None, fraction: float | None) -> str:
    """The bootstrap, unless its copies of rows would mislead the search."""
    validates = outcome.measure is not None
    if validates and method == "bootstrap":
        raise InputError(
            "This search holds rows out, and a bootstrap would put copies of them among the "
            'training rows. Use `method="subsample"`.'
        )
    # A bootstrap has about 63% of the rows, and as many columns fit it perfectly.
    saturates = problem.baseline.columns > 0.6 * problem.n
    return method or (
        "subsample" if validates or saturates or fraction is not None else "bootstrap"
    )


def _models(problem: Problem, done: list[Repeat]) -> pd.DataFrame:
    subsets, counts = zip(*Counter(repeat.chosen for repeat in done).most_common(), strict=True)
    return pd.DataFrame(
        {
            "size": [len(subset) for subset in subsets],
            "terms": [tuple(problem.terms.names_of(subset)) for subset in subsets],
            "count": counts,
            "frequency": np.divide(counts, len(done)),
            "cumulative": np.cumsum(counts) / len(done),
        }
    )


def _coefficients(
    problem: Problem,
    done: list[Repeat],
    selected: np.ndarray,
    chosen: Estimate,
    full: Estimate | None,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Every repeat's coefficients, and their summary, for the columns that any model has."""
    columns = [repeat.figures[0] for repeat in done] + [chosen.columns, (full or chosen).columns]
    values = [repeat.figures[1] for repeat in done] + [chosen.coefficients]
    union, matrix = side_by_side(chosen, columns, [*values, (full or chosen).coefficients])
    draws, owners = matrix[:-2], union.owners
    for row, repeat in zip(draws, done, strict=True):
        if repeat.trouble or repeat.figures[2]:
            row[slice(None) if repeat.trouble else np.isin(owners, repeat.figures[2])] = np.nan
    included = (owners < 0) | selected[:, problem.terms.owner[owners]]
    reference, error = np.full((2, len(owners)), np.nan)
    if full is not None and not full.trouble:
        own = np.isin(owners, full.owners)
        reference[own], error[own] = full.coefficients, full.standard_errors
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # undefined is NaN
        quantile = np.nanquantile if np.isnan(draws).any() else np.quantile
        lower, median, upper = quantile(draws, [0.025, 0.5, 0.975], axis=0).reshape(3, -1)
        when_chosen = np.nanmean(np.where(included, draws, np.nan), axis=0)
        summary = {
            "inclusion": included.mean(axis=0),
            "full": reference,
            "full_se": error,
            "chosen": matrix[-2],
            "median": median,
            "lower": lower,
            "upper": upper,
            "rmsd_ratio": np.sqrt(np.nanmean((draws - reference) ** 2, axis=0)) / error,
            "bias_percent": 100 * (when_chosen / reference - 1),
        }
    names = pd.Index(union.names(problem.terms.column_names), name="coefficient")
    return pd.DataFrame(draws, columns=names), pd.DataFrame(summary, names)
