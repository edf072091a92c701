"""The options of a model space, and of the methods that fit given models."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from varsel.options import Record, again, option
from varsel.options.data import DataOptions
from varsel.options.missing import ImputationOptions
from varsel.options.reading import ReadingOptions
from varsel.options.search import FIRTH, MAX_SIZE, WorkOptions
from varsel.options.values import (
    COLUMN,
    FILE,
    FLAG,
    NAMES,
    POSITIVE,
    PYTHON_ONLY,
    WORD,
    Value,
    whole,
)


@dataclass(frozen=True, kw_only=True)
class ModelOptions(Record):
    title = "Kind of model"

    family: str | None = option(
        None,
        WORD,
        "gaussian, binomial, poisson, quasibinomial, quasipoisson, gamma, negative_binomial, "
        "ordinal, multinomial or cox. The default is gaussian, or cox for a time to an event.",
    )
    link: str | None = option(
        None, WORD, "Binomial: logit, probit or cloglog. Gamma: log or inverse."
    )
    theta: float | None = option(None, POSITIVE, "The negative binomial's shape, if it is known.")
    dispersion: float | None = option(None, POSITIVE, "The dispersion, if it is known.")
    ties: str | None = option(
        None, WORD, "For tied times in a Cox model: efron (default) or breslow."
    )
    cov: str | None = option(
        None,
        WORD,
        "Robust standard errors and choices: HC0 to HC3 or newey_west; with `cluster`, CR1 or "
        "jackknife.",
    )
    lags: int | None = option(None, whole(), "How far apart Newey-West errors may be correlated.")
    variance: float | None = option(
        None, POSITIVE, "The error variance for Cp, in place of the full model's."
    )
    convention: str = option(
        "statsmodels", WORD, "Whose AIC and BIC to print: statsmodels, r, step, sas or islr."
    )


@dataclass(frozen=True, kw_only=True, eq=False)
class PosingOptions(DataOptions, ModelOptions, ImputationOptions):
    """What every space takes, wherever its rows come from."""


@dataclass(frozen=True, eq=False)
class SpaceOptions(PosingOptions, ReadingOptions):
    title = "Data"

    formula: str | None = option(
        None,
        Value("TEXT"),
        'The response and the candidates as in R, such as "log(y) ~ . - x + a*b".',
        "--formula",
        "-f",
    )
    data: Any = option(
        None,
        FILE,
        "A file, a folder or - for standard input; in Python, also any data frame.",
        "FILE",
    )
    _: KW_ONLY
    response: str | None = option(
        None,
        COLUMN,
        "In place of a formula: the column to explain by all others.",
        "--response",
        "-y",
    )
    stream: bool | None = option(
        None, FLAG, "Read in chunks and keep no rows. By default, large files are streamed."
    )
    reading: Mapping[str, Any] | None = option(
        None, PYTHON_ONLY, 'The options of `read` as one mapping, such as {"sheet": "2024"}.'
    )


@dataclass(frozen=True, eq=False)
class ArrayOptions(PosingOptions):
    X: Any = option(None, PYTHON_ONLY, "The candidates: a frame, or an array of x0, x1 and so on.")
    y: Any = option(None, PYTHON_ONLY, "The response.")


@dataclass(frozen=True, eq=False)
class ImputedOptions(PosingOptions):
    formula: str | None = again(SpaceOptions, "formula")
    frames: Iterable[Any] | None = option(None, PYTHON_ONLY, "The table, as completed each time.")
    _: KW_ONLY
    response: str | None = again(SpaceOptions, "response")


@dataclass(frozen=True, eq=False)
class EstimatesOptions(Record):
    title = "Data"

    coefficients: Any = option(None, PYTHON_ONLY, "The full model's estimates, as a Series.")
    covariance: Any = option(None, PYTHON_ONLY, "Their covariance, as a frame with the same names.")
    n: int | None = option(
        None,
        whole(1),
        "The rows behind the estimates, which BIC counts. At the command, FILE then has a row for "
        "each coefficient: its name, its estimate and its row of the covariance.",
        "--estimates",
    )
    _: KW_ONLY
    include: Sequence[str] = again(DataOptions, "include")
    exclude: Sequence[str] = again(DataOptions, "exclude")


@dataclass(frozen=True)
class FitOptions(Record):
    title = "Model"

    terms: str | Iterable[str] | None = option(
        None, NAMES, "The terms to fit, with the forced ones. By default, every candidate."
    )
    _: KW_ONLY
    firth: bool = option(False, FLAG, FIRTH)


@dataclass(frozen=True, kw_only=True)
class CompareOptions(WorkOptions):
    title = "Searches"

    criteria: str | float | Sequence[str | float | None] | None = option(
        None,
        NAMES._replace(check=WORD.check),
        "The criteria to search by. By default, AIC and the default criterion.",
        "--criteria",
        "--criterion",
        "-c",
    )
    searches: str | Sequence[str] | None = option(None, NAMES, "By default, every search.")
    max_size: int | None = option(None, whole(), MAX_SIZE)
