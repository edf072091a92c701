"""The options about the data, checked against each other and against the family."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from varsel.checks import as_spelt
from varsel.errors import InputError
from varsel.families import GAUSSIAN, Family
from varsel.options.data import DataOptions
from varsel.options.values import as_names

PER_ROW = ("weights", "offset", "exposure", "trials")
"""Each is a column's name, an expression such as "log(days)", or a value for each row."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Options(DataOptions):
    family: Family = GAUSSIAN
    as_given: bool = False
    """Whether every numeric column is a number and a candidate, as for arrays."""

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in set(self.include) & set(self.exclude):
            raise InputError(f"{name!r} is in both `include` and `exclude`. Leave it out of one.")
        if not self.family.binary and not (self.trials is None and self.event is None):
            raise InputError('`trials` and `event` need `family="binomial"`.')
        if self.exposure is not None and self.family.link not in ("log", "cloglog"):
            raise InputError('`exposure` needs a log link, as in `family="poisson"`.')
        if self.exposure is not None and self.lead:
            raise InputError("`lead` cannot go with `exposure`: a later row's is not yet known.")
        if not isinstance(self.groups or {}, Mapping):
            raise InputError('`groups` gives each group a name, as in {"size": ["area", "rooms"]}.')

    def spelt_as(self, columns: Collection[str]) -> Self:
        """With each name of a column in the letter case that the table has."""

        def spelt(value: Any) -> Any:
            if isinstance(value, tuple):
                return tuple(map(spelt, value))
            return as_spelt(value, columns) if isinstance(value, str) else value

        named = (*PER_ROW, "index", "categorical", "exclude", "include")
        groups = self.groups and {key: spelt(as_names(each)) for key, each in self.groups.items()}
        return replace(self, groups=groups, **{name: spelt(getattr(self, name)) for name in named})

    @property
    def reshapes(self) -> bool:
        """Whether more is asked than a response on the columns as they stand, with weights."""
        given = (self.offset, self.exposure, self.trials, self.index, self.event)
        terms = (self.categorical, self.exclude, self.groups, self.interactions, self.squares)
        return any(option is not None for option in given) or any(terms) or self.lead > 0
