"""What is known of a table's rows without keeping them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from varsel.data import limits
from varsel.data.formula.syntax import Variable, columns_of, name_of
from varsel.data.usage import Tally
from varsel.errors import InputError


@dataclass(frozen=True)
class Profile:
    """Counts, levels and the response's range. Profiles of chunks add up."""

    tally: Tally
    levels: Mapping[Variable, frozenset[str]]
    lowest: float = np.inf
    highest: float = -np.inf

    def __post_init__(self) -> None:
        for factor, seen in self.levels.items():
            check_levels(factor, len(seen))

    def __add__(self, other: "Profile") -> "Profile":
        return Profile(
            self.tally + other.tally,
            {factor: seen | other.levels[factor] for factor, seen in self.levels.items()},
            min(self.lowest, other.lowest),
            max(self.highest, other.highest),
        )

    def with_response(self, y: np.ndarray) -> Self:
        return replace(self, lowest=y.min(initial=np.inf), highest=y.max(initial=-np.inf))

    def constant_factors(self) -> list[Variable]:
        """The factors with one level, which can be set aside unless they have cost rows."""
        constant = [factor for factor, seen in self.levels.items() if len(seen) == 1]
        for factor in constant:
            if frozenset(columns_of(factor)) in self.tally.patterns:
                raise InputError(
                    f"{name_of(factor)!r} is either {min(self.levels[factor])!r} or empty. If "
                    "empty is a level, fill in those cells; if not, name the column in `exclude`."
                )
        return constant


def check_levels(factor: Variable, count: int) -> None:
    advice = "Merge the rare ones, or name it in `exclude`."
    limits.check(count, limits.MAX_LEVELS, f"levels seen in {name_of(factor)!r}", advice)
