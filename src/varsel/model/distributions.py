"""Moved to varsel.distributions."""

import math
from typing import Any

from varsel.distributions import critical_value, joint_test, two_sided_p

__all__ = ["critical_value", "two_sided_p"]


def f_test(statistic: float, df: int, residual_df: int) -> Any:
    return joint_test(statistic * df, df, residual_df)


def chi_squared_test(statistic: float, df: int) -> Any:
    return joint_test(statistic, df, math.inf)
