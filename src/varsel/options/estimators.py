"""The parameters of the scikit-learn estimators."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from varsel.options import again, option
from varsel.options.data import DataOptions
from varsel.options.missing import ImputationOptions
from varsel.options.space import ModelOptions
from varsel.options.trust import AnySearchOptions
from varsel.options.values import PYTHON_ONLY, WORD


@dataclass(frozen=True, kw_only=True)
class EstimatorOptions(AnySearchOptions, ModelOptions):
    family: str | None = option(None, WORD, "The kind of response. By default, it follows from y.")
    include: Sequence[str] = again(DataOptions, "include")
    categorical: Sequence[str] = again(DataOptions, "categorical")
    not_missing: Sequence[str | float] = again(DataOptions, "not_missing")
    weight_kind: str | None = again(DataOptions, "weight_kind")
    imputations: int | None = again(ImputationOptions, "imputations")
    options: Mapping[str, Any] | None = option(
        None, PYTHON_ONLY, "Options of the search as one mapping, which overrides the others."
    )
