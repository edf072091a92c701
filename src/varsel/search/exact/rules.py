"""Which models the user allows."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import permutations
from numbers import Real
from typing import Any, Self

import numpy as np

from varsel.compiled import kernel, step
from varsel.compiled.lanes import view
from varsel.errors import InputError
from varsel.model import collinearity
from varsel.model.problem import Problem
from varsel.options.exact import ExactOptions
from varsel.terms import Subset, Terms

OUT, FREE, IN = -1, 0, 1
"""The states of a term."""

_SIGNS = {1: 1, "+": 1, "positive": 1, -1: -1, "-": -1, "negative": -1}


@dataclass(frozen=True, eq=False)
class Rules:
    """Constraints on which terms a model holds, and on how its fit turns out."""

    fewest: int
    most: int
    implications: np.ndarray
    """Rows (a, state, b, state): if term a has that state, term b must have this one."""
    signs: np.ndarray
    """For each term, +1 or −1 where its coefficients must have that sign, else 0."""
    max_vif: float | None
    max_p: float | None
    only_marginality: bool
    """Whether, in any allowed model, a term that no other term needs may be left out."""

    @classmethod
    def of(cls, terms: Terms, options: ExactOptions, most: int) -> Self:
        fewest, max_vif, max_p = options.min_size, options.max_vif, options.max_p
        requires, signs = options.requires or {}, options.signs or {}
        needs = [(terms.index(a), b) for a, names in requires.items() for b in terms.subset(names)]
        clashes = [pair for names in _groups(options.exclusive) for pair in _pairs(terms, names)]
        free_of_fit = not signs and max_vif is None and max_p is None
        plain = free_of_fit and not (needs or clashes or fewest)
        needs += [(term, parent) for term, parents in terms.parents.items() for parent in parents]
        implications = [(a, IN, b, IN) for a, b in needs] + [(b, OUT, a, OUT) for a, b in needs]
        implications += [(a, IN, b, OUT) for a, b in clashes]
        table = np.array(implications, np.int64).reshape(-1, 4)
        return cls(fewest, most, table, _sign_vector(terms, signs), max_vif, max_p, plain)

    @cached_property
    def judge_fit(self) -> bool:
        """Whether a model has to be fitted before it is known to be allowed."""
        return self.max_vif is not None or self.max_p is not None or bool(self.signs.any())

    def follow(self, state: np.ndarray) -> np.ndarray | None:
        """The state with all that it implies, or None if no allowed model agrees with it."""
        if len(self.implications):
            marked = state.astype(float)
            if _follow(marked, self.implications) < 0:
                return None
            state = np.sign(marked).astype(np.int8)
        fixed, possible = np.count_nonzero(state == IN), np.count_nonzero(state != OUT)
        return state if fixed <= self.most and possible >= self.fewest else None

    def allow_terms(self, subset: Subset) -> bool:
        if not len(self.implications):
            return self.fewest <= len(subset) <= self.most
        state = np.full(len(self.signs), OUT, np.int8)
        state[list(subset)] = IN
        return self.follow(state) is not None

    def allow_fit(self, problem: Problem, subset: Subset) -> bool:
        """A redundant term fails: it has no sign and no p-value, and its VIF is infinite."""
        estimate, terms = problem.estimate(subset), problem.terms
        owner = terms.owner[estimate.owners[estimate.intercepts :]]
        redundant = sorted(set(subset).difference(owner.tolist()))
        if (self.signs[owner] * estimate.slopes < 0).any() or self.signs[redundant].any():
            return False
        if self.max_vif is not None:
            needed = np.count_nonzero(~terms.spare[terms.columns(subset)])
            root = estimate.information_root[estimate.intercepts :]
            inflation = collinearity.inflation(root, owner, len(terms))[list(subset)]
            if (
                len(estimate.columns) < needed
                or not (inflation ** (1 / estimate.per_column) <= self.max_vif).all()
            ):
                return False
        if self.max_p is None:
            return True
        tests = (estimate.wald(terms.columns([t])) for t in subset if t not in problem.forced)
        return all(test is not None and test.p <= self.max_p for test in tests)


@step
def follow_implications(state: Any, implications: np.ndarray) -> int:
    """Mark free terms with twice the state that they must take. Their count, or −1 on a clash."""
    marked, before = 0, -1
    while marked != before:
        before = marked
        for k in range(len(implications)):
            rule = view(implications)[k]
            if state[rule[0]] * rule[1] > 0:
                if state[rule[2]] * rule[3] < 0:
                    return -1
                if state[rule[2]] == FREE:
                    state[rule[2]] = 2.0 * rule[3]
                    marked += 1
    return marked


@kernel
def _follow(state: np.ndarray, implications: np.ndarray) -> int:
    return follow_implications(view(state), implications)


def _groups(exclusive: Iterable[Sequence[str]]) -> list[Sequence[str]]:
    """A flat list of names is one group."""
    groups: list[Any] = [exclusive] if isinstance(exclusive, str) else list(exclusive)
    return [groups] if groups and all(isinstance(name, str) for name in groups) else groups


def _pairs(terms: Terms, names: Sequence[str]) -> Iterable[tuple[int, int]]:
    group = terms.subset(names)
    if len(group) < 2:
        raise InputError(f"Each group in `exclusive` needs two terms or more, not {names!r}.")
    return permutations(group, 2)


def _sign_vector(terms: Terms, signs: Mapping[str, int | str]) -> np.ndarray:
    vector = np.zeros(len(terms))
    for name, sign in signs.items():
        if not isinstance(sign, Real | str) or sign not in _SIGNS:
            raise InputError(f"In `signs`, {name!r} must be +1 or -1, not {sign!r}.")
        vector[terms.index(name)] = _SIGNS[sign]
    return vector
