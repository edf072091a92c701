"""The options of the methods that say how far to trust a choice, made by any search."""

from dataclasses import dataclass
from typing import Any

from varsel.options import Given, Record, again, declared, option
from varsel.options.exact import ExactOptions
from varsel.options.paths import LassoOptions, StepwiseOptions
from varsel.options.search import HeldOutOptions, WorkOptions
from varsel.options.values import COLUMN, FILE, FLAG, SHARE, WORD, number, one_of, whole


@dataclass(frozen=True)
class _Named(Record):
    title = "Search"

    search: Any = option(
        "best",
        WORD,
        "best, forward, backward, stepwise, lasso or ridge. In Python, a check also takes "
        "an earlier Selection, whose search it repeats.",
    )


@dataclass(frozen=True)
class AnySearchOptions(ExactOptions, StepwiseOptions, LassoOptions, _Named):
    """The name of a search, and the options of all of them."""


@dataclass(frozen=True, kw_only=True)
class StudyOptions(AnySearchOptions):
    """An option that a study declares again is its own, and does not reach the search."""

    title = "This check"

    seed: int = option(0, whole(), "The same seed gives the same result, on any number of cores.")

    @classmethod
    def for_search(cls, given: Given) -> Given:
        """Those of the given options that belong to the search alone."""
        own, shared = declared(cls), declared(AnySearchOptions)
        return {
            name: value
            for name, value in given.items()
            if value is not None and name not in ("search", *declared(WorkOptions))
            if own[name] == shared.get(name)
        }


@dataclass(frozen=True, kw_only=True)
class GroupedOptions(StudyOptions):
    group_by: Any = option(
        None,
        COLUMN,
        "Rows with the same value stay together. If it is no candidate, give it to `exclude` too.",
    )


@dataclass(frozen=True, kw_only=True)
class StabilityOptions(GroupedOptions):
    repeats: int = option(1000, whole(1), "How many times to draw rows and select.")
    method: str | None = option(
        None,
        one_of("bootstrap", "subsample"),
        "bootstrap or subsample. The default is the bootstrap, unless the search itself holds rows "
        "out, the columns are over 60% as many as the rows, or `fraction` is given.",
    )
    fraction: float | None = option(
        None, SHARE, "The share of rows in a subsample; by default half."
    )


@dataclass(frozen=True, kw_only=True)
class ValidateOptions(GroupedOptions):
    folds: Any = again(HeldOutOptions, "folds")
    method: str = option(
        "cv",
        one_of("cv", "bootstrap"),
        "cv, or the bootstrap's correction for optimism, which also gives a shrunken model.",
    )
    repeats: int | None = option(
        None, whole(1), "How many times to deal the rows into folds (1), or to resample them (200)."
    )
    ordered: bool | None = option(  # type: ignore[assignment]
        None, FLAG, "Predict later rows from earlier ones only, as `lead` and `index` do."
    )
    horizon: float | None = option(
        None, number(), "For a time to an event, when to judge the risks (the median event's time)."
    )


@dataclass(frozen=True, kw_only=True)
class AverageOptions(StudyOptions):
    top: int = option(1000, whole(1), "The most models to keep.")


@dataclass(frozen=True, kw_only=True)
class InferOptions(GroupedOptions):
    method: str | None = option(
        None,
        one_of("simultaneous", "posi", "scheffe", "randomised", "split"),
        "simultaneous widens the intervals until they hold for all models at once, and allows the "
        "rows' variances to differ. It is the default if the full model can be fitted. posi and "
        "scheffe are the textbook forms. split selects on some rows and estimates on the others, "
        "and randomised divides the information by adding noise, with more power.",
    )
    level: float = option(0.95, SHARE, "The coverage of the intervals.")
    fraction: float | None = option(
        None, SHARE, "For split or randomised, the share that selects; by default half."
    )


@dataclass(frozen=True)
class _Estimated(Record):
    title = "This check"

    term: Any = option(None, COLUMN, "The term whose effect is wanted.")


@dataclass(frozen=True, kw_only=True)
class EffectOptions(GroupedOptions, _Estimated):
    level: float = option(0.95, SHARE, "The coverage of the interval.")


@dataclass(frozen=True)
class _Written(Record):
    title = "Output"

    path: Any = option(None, FILE, "The page to write.", "--output", "-o")


@dataclass(frozen=True, kw_only=True)
class ReportOptions(GroupedOptions, _Written):
    repeats: int = option(1000, whole(1), "The resamples for stability.")
    folds: Any = again(HeldOutOptions, "folds")
