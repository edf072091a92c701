"""What several searches share."""

from concurrent.futures import Executor
from dataclasses import KW_ONLY, dataclass
from typing import Any

from varsel.options import Record, option
from varsel.options.values import CRITERION, FLAG, FOLDS, SECONDS, SHARE, Value, whole

MAX_SIZE = "The most terms in a model, forced ones included."
FIRTH = "Refit a binomial model by Firth's method, which stays finite under separation."


@dataclass(frozen=True)
class SearchOptions(Record):
    title = "Search"

    criterion: str | float | None = option(
        None,
        CRITERION,
        "bic, ebic, aic, aicc, hqc, cp, adj_r2 or a penalty per parameter; on a path also cv or "
        "holdout. The default is BIC, made stricter where the rows are few for the candidates.",
        "--criterion",
        "-c",
    )
    _: KW_ONLY
    max_size: int | None = option(None, whole(), MAX_SIZE)
    firth: bool = option(False, FLAG, FIRTH)


@dataclass(frozen=True, kw_only=True)
class WorkOptions(Record):
    title = "Time and cores"

    time_limit: float | None = option(
        60,
        SECONDS,
        "Seconds for all the work, or None. Then, or on Ctrl-C, the result so far is returned, "
        "and says what was cut short.",
    )
    threads: int | None = option(
        None, whole(1), "By default, every core. With `executor`, the number of jobs in flight."
    )
    executor: Executor | None = option(
        None,
        Value("ADDRESS"),
        "Where to share the work out: in Python any concurrent.futures executor or a Dask "
        "client, and at the command the address of a Dask scheduler.",
        "--scheduler",
    )


@dataclass(frozen=True, kw_only=True)
class HeldOutOptions(Record):
    title = "Held-out rows"

    folds: Any = option(
        10,
        FOLDS,
        "The number of folds, or a column that labels them. Python also takes a label for each "
        "row, pairs of training and test rows, or a scikit-learn splitter.",
    )
    holdout: float = option(0.25, SHARE, "The share of the rows that holdout sets aside.")
    one_se: bool | None = option(
        None,
        FLAG,
        "Pick the smallest model within one standard error of the best cv error. That is the "
        "default only for the best of each size.",
    )
    seed: int = option(0, whole(), "The seed of the folds and of the hold-out set.")
    ordered: bool = option(
        False, FLAG, "Predict later rows from earlier ones only, as `lead` and `index` do."
    )
    gap: int = option(0, whole(), "With `ordered`, the rows to leave between earlier and later.")
