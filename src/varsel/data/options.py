"""The options about the data, checked against each other and against the family."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from varsel.checks import as_spelt
from varsel.errors import InputError
from varsel.families import GAUSSIAN, Family
from varsel.options.data import DataOptions
from varsel.options.values import as_names

PER_ROW = ("weights", "offset", "exposure", "trials", "status", "entry")
"""Each is a column's name, an expression such as "log(days)", or a value for each row."""
GROUPINGS = ("strata", "cluster", "absorb")
"""Each is a tuple of names, or one or more columns of values."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Options(DataOptions):
    family: Family = GAUSSIAN
    as_given: bool = False
    """Whether every numeric column is a number and a candidate, as for arrays."""

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in set(self.include) & set(self.exclude):
            raise InputError(f"{name!r} is in both `include` and `exclude`. Leave it out of one.")
        kind = self.family.response
        if kind != "binary" and self.trials is not None:
            raise InputError('`trials` needs `family="binomial"`.')
        if kind not in ("binary", "survival") and self.event is not None:
            raise InputError('`event` needs `family="binomial"` or `family="cox"`.')
        if kind != "survival" and any(x is not None for x in (self.time, self.status, self.entry)):
            raise InputError('`time`, `status` and `entry` need `family="cox"`.')
        if self.order and kind not in ("ordered", "classes"):
            raise InputError('`order` needs `family="ordinal"` or `family="multinomial"`.')
        if self.lead and (kind == "survival" or self.weight_kind == "frequency"):
            raise InputError("`lead` cannot go with a time to an event, or with frequency weights.")
        if self.weights is None and self.weight_kind in ("precision", "frequency"):
            raise InputError("`weight_kind` says what the `weights` are, but there are none.")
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

        named = (*PER_ROW, *GROUPINGS, "time", "index", "categorical", "exclude", "include")
        groups = self.groups and {key: spelt(as_names(each)) for key, each in self.groups.items()}
        return replace(self, groups=groups, **{name: spelt(getattr(self, name)) for name in named})

    @property
    def reshapes(self) -> bool:
        """Whether more is asked than a response on the columns as they stand, with weights."""
        given = (self.offset, self.exposure, self.trials, self.index, self.event, self.grouped_by)
        terms = (self.categorical, self.exclude, self.groups, self.interactions, self.squares)
        return (
            any(option is not None for option in given)
            or any([*terms, self.lead])
            or self.family.response not in ("number", "binary")
            or (self.weights is not None and not self.weighs_by_precision)
            or self.weight_kind == "sampling"
        )

    @property
    def grouped_by(self) -> str | None:
        """The first of the options that put rows in groups, if any is given."""
        return next((name for name in GROUPINGS if len(vars(self)[name])), None)

    @property
    def weighs_by_precision(self) -> bool:
        """Whether that is known without a look at the weights."""
        has_scale = self.family.name in ("gaussian", "gamma")
        return self.weight_kind == "precision" or (has_scale and self.weight_kind is None)
