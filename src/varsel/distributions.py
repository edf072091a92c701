"""Tests, tail areas and quantiles. Infinite degrees of freedom give the normal and χ²."""

import math
from typing import Any, NamedTuple

import numpy as np
import scipy

from varsel.options.values import SHARE


class FTest(NamedTuple):
    statistic: float
    df: int
    residual_df: float
    p: float


class ChiSquaredTest(NamedTuple):
    statistic: float
    df: int
    p: float


def joint_test(statistic: float, df: int, residual_df: float) -> FTest | ChiSquaredTest:
    """The test of a statistic that is χ² if its scale is known, and otherwise `df` times an F."""
    if residual_df == math.inf:
        return ChiSquaredTest(statistic, df, float(scipy.special.chdtrc(df, statistic)))
    p = float(scipy.special.fdtrc(df, residual_df, statistic / df))
    return FTest(statistic / df, df, residual_df, p)


def two_sided_p(statistic: np.ndarray, df: Any) -> np.ndarray:
    return 2 * scipy.special.stdtr(df, -abs(statistic))


def critical_value(level: float, df: Any) -> Any:
    """How many standard errors an interval reaches on each side."""
    tail = (1 - SHARE.check("level", level)) / 2
    return -np.where(df == math.inf, scipy.special.ndtri(tail), scipy.special.stdtrit(df, tail))[()]
