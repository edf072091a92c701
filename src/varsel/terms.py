"""The candidate terms, and which design columns each one owns."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from varsel.checks import as_spelt
from varsel.errors import unknown

INTERCEPT = "(Intercept)"

Subset = tuple[int, ...]
"""A model, as the ascending indices of its terms, forced ones included."""


@dataclass(frozen=True, eq=False)
class Terms:
    """Term t owns the design columns starts[t]:starts[t + 1]. The intercept is not a term.

    A term's columns span all that it can mean, whichever other terms are in the model. So an
    interaction with a factor, or a factor in a model with no intercept, ends with `spare`
    columns for the reference levels. They are usually redundant, and rank then drops them.
    """

    names: tuple[str, ...]
    starts: np.ndarray
    column_names: tuple[str, ...]
    spare: np.ndarray
    parents: Mapping[int, Subset] = field(default_factory=dict)
    """Marginality: for a term that has any, all the terms that must be in a model with it."""

    @classmethod
    def numeric(cls, names: Iterable[str]) -> Self:
        """One column to a term."""
        names = tuple(names)
        return cls(names, np.arange(len(names) + 1), names, np.zeros(len(names), bool))

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def owner(self) -> np.ndarray:
        """The term of each column."""
        return np.repeat(np.arange(len(self)), np.diff(self.starts))

    @cached_property
    def tie_rank(self) -> np.ndarray:
        """Ties go to the lowest rank. It follows the names, so column order never matters."""
        return np.argsort(sorted(range(len(self)), key=self.names.__getitem__))

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name: term for term, name in enumerate(self.names)}

    def index(self, name: str) -> int:
        if (name := as_spelt(name, self._positions)) not in self._positions:
            raise unknown("term", name, self.names)
        return self._positions[name]

    def subset(self, names: str | Iterable[str]) -> Subset:
        names = [names] if isinstance(names, str) else names
        return tuple(sorted({self.index(name) for name in names}))

    def names_of(self, subset: Iterable[int]) -> list[str]:
        return [self.names[term] for term in subset]

    def columns(self, subset: Iterable[int]) -> np.ndarray:
        """The ascending design columns of these terms."""
        if len(self.column_names) == len(self.names):
            return np.array(sorted(subset), np.intp)
        chosen = np.zeros(len(self), bool)
        chosen[list(subset)] = True
        return chosen[self.owner].nonzero()[0]

    def cut(self, subset: Subset) -> Self:
        """These terms alone, with no marginality among them."""
        columns = self.columns(subset)
        starts = np.append(0, np.diff(self.starts)[list(subset)].cumsum())
        column_names = tuple(self.column_names[column] for column in columns.tolist())
        return type(self)(tuple(self.names_of(subset)), starts, column_names, self.spare[columns])

    def with_parents(self, subset: Iterable[int]) -> Subset:
        """The smallest model that holds these terms and obeys marginality."""
        terms = set(subset)
        children = terms & self.parents.keys()
        return tuple(sorted(terms.union(*(self.parents[child] for child in children))))
