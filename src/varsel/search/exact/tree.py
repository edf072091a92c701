"""What the driver needs from a search tree, whatever the family."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

if TYPE_CHECKING:
    from varsel.search.exact.incumbents import Incumbents

OUT, FREE, IN = -1, 0, 1


class Branch(Protocol):
    """Models that are still to be examined. Open branches never overlap."""

    def split(self) -> Sequence[Branch]:
        """The same work, in two parts if that is cheap, for an idle thread."""

    def tasks(self) -> Sequence[Task]:
        """The same work, in a form that can travel."""


@dataclass(frozen=True, eq=False)
class Task:
    """The models that hold every term whose `state` is IN, and none that is OUT."""

    state: np.ndarray
    bounds: np.ndarray
    """For each size, a lower bound on the deviance; infinite if none is left."""
    hint: Any = None
    """Whatever helps the tree to resume here."""
    hopeless: str | None = None
    """Why it could never be finished, in which case the driver leaves it open."""

    def split(self) -> Sequence[Task]:
        return [self]

    def tasks(self) -> Sequence[Task]:
        return [self]


class Tree(Protocol):
    """It pickles, and several threads may use it at once."""

    def advance(self, branch: Any, incumbents: Incumbents) -> tuple[Sequence[Branch], int]:
        """Work for about a millisecond, offering models to the incumbents.

        Returns what remains of the branch, with the part to take next last, and the number of
        nodes visited.
        """

    def shortcuts(self, incumbents: Incumbents) -> Iterator[Task]:
        """Small tasks that may improve the incumbents, each chosen after the last has run."""
