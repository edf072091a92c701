"""The options of the exact search."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from varsel.errors import InputError
from varsel.options import option
from varsel.options.search import HeldOutOptions, SearchOptions, WorkOptions
from varsel.options.values import (
    FLAG,
    LISTS,
    NAMED_LISTS,
    Value,
    number,
    split_names,
    split_pair,
    whole,
)

MOST_MODELS = 100_000
_SIGNS = {"+": 1, "+1": 1, "1": 1, "-": -1, "-1": -1}


def _signs(name: str, typed: list[str]) -> dict[str, int]:
    signs = dict(split_pair(name, text, "A=+ or A=-") for text in split_names(*typed))
    if wrong := set(signs.values()) - set(_SIGNS):
        raise InputError(f"In `{name}`, a sign is + or -, not {min(wrong)!r}.")
    return {term: _SIGNS[sign] for term, sign in signs.items()}


@dataclass(frozen=True, kw_only=True)
class ExactOptions(SearchOptions, WorkOptions, HeldOutOptions):
    title = "Exact search"

    by_size: bool = option(
        False, FLAG, "Prove the best model of each size. The criterion then chooses among those."
    )
    top: int = option(
        1, whole(1, MOST_MODELS), "How many of the best models to list, in all or of each size."
    )
    within: float | None = option(
        None, number(), "List every model this close to the best criterion, or the `top` of them."
    )
    min_size: int = option(0, whole(), "The fewest terms in a model, forced ones included.")
    exclusive: Sequence[Sequence[str]] = option(
        (), LISTS, "Lists of terms. A model holds at most one from each list."
    )
    requires: Mapping[str, str | Sequence[str]] | None = option(
        None, NAMED_LISTS, "For a term, the terms that must be in any model with it."
    )
    signs: Mapping[str, int | str] | None = option(
        None,
        Value("A=+|-", parse=_signs, repeats=True, spaced=True),
        "For a term, the sign that its coefficients must have if it is chosen.",
    )
    max_vif: float | None = option(
        None, number(1), "The highest (generalised) variance inflation factor of any term."
    )
    max_p: float | None = option(
        None, number(0, 1), "The highest p-value of any term but a forced one, tested whole."
    )
    node_limit: int | None = option(
        None, whole(), "Stop after about this many nodes. On one thread, that is repeatable."
    )
