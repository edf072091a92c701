"""The options of the searches that follow a path: the stepwise ones and the penalised ones."""

from collections.abc import Sequence
from dataclasses import dataclass

from varsel.options import option
from varsel.options.search import HeldOutOptions, SearchOptions
from varsel.options.values import CRITERION, FLAG, NAMES, number, one_of


@dataclass(frozen=True, kw_only=True)
class StepwiseOptions(SearchOptions, HeldOutOptions):
    title = "Steps"

    p_enter: float | None = option(None, number(0, 1), "A term enters below this p-value.")
    p_remove: float | None = option(None, number(0, 1), "A term leaves above this p-value.")
    f_enter: float | None = option(None, number(), "A term enters above this partial F.")
    f_remove: float | None = option(None, number(), "A term leaves below this partial F.")
    t_enter: float | None = option(None, number(), "A term enters above this |t|, the root of F.")
    t_remove: float | None = option(None, number(), "A term leaves below this |t|.")
    test: str = option(
        "lr", one_of("lr", "score", "wald"), "The test of a generalised model: lr, score or wald."
    )
    r2_target: float | None = option(
        None, number(0, 1), "Forward selection ends once R² reaches this."
    )
    p_overall: float | None = option(
        None, number(0, 1), "Backward elimination ends once the overall p-value is at most this."
    )
    stop: str | float | None = option(
        None,
        CRITERION,
        "The walk ends when the best move does not improve this criterion, which may also be "
        'press. "never" walks the whole path, as `choose`, `plateau` or `one_se` alone does.',
    )
    choose: str | float | None = option(
        None, CRITERION, 'The criterion that picks a model on the path, or "last".'
    )
    plateau: float | None = option(
        None, number(0, 1), "Pick the smallest model whose adjusted R² is within this of the best."
    )
    start: str | Sequence[str] | None = option(
        None, NAMES, "The terms of the first model: by default none, or going backward all."
    )
    verbose: bool = option(False, FLAG, "Record every candidate at each step.")


@dataclass(frozen=True, kw_only=True)
class RidgeOptions(SearchOptions, HeldOutOptions):
    title = "Penalty"

    alpha: float | None = option(
        None,
        number(0, 1e100),
        "The penalty itself, as in scikit-learn's ElasticNet on standardised columns, in place of "
        "a criterion to choose it.",
    )


@dataclass(frozen=True, kw_only=True)
class LassoOptions(RidgeOptions):
    title = "Penalty"

    l1_ratio: float = option(
        1.0, number(0, 1), "The lasso's share of the penalty. The rest is ridge: an elastic net."
    )
