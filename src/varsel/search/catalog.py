"""The searches by name. Each is imported only when it runs."""

from __future__ import annotations

from collections.abc import Iterable
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, NamedTuple

from varsel.errors import InputError, unknown
from varsel.options import Record, declared
from varsel.options.exact import ExactOptions
from varsel.options.paths import LassoOptions, StepwiseOptions
from varsel.options.space import SpaceOptions

if TYPE_CHECKING:
    from varsel.search.outcome import Search


class Listing(NamedTuple):
    summary: str
    options: type[Record]
    home: str
    """The class, as "module:name"."""
    settled: tuple[tuple[str, str], ...] = ()
    """The arguments that the search's name stands for."""


def _stepwise(summary: str, direction: str) -> Listing:
    home = "varsel.search.stepwise:Stepwise"
    return Listing(summary, StepwiseOptions, home, (("direction", direction),))


SEARCHES = {
    "best": Listing(
        "The best subset, with a proof.", ExactOptions, "varsel.search.exact:BestSubset"
    ),
    "forward": _stepwise("Add one term at a time.", "forward"),
    "backward": _stepwise("Drop one term at a time.", "backward"),
    "stepwise": _stepwise("Add and drop terms in turn.", "both"),
    "lasso": Listing(
        "Choose a point on the lasso path.", LassoOptions, "varsel.search.lasso:Lasso"
    ),
}


def make_search(name: str, criterion: str | float | None = None, **options: Any) -> Search:
    """The search of this name. An unknown name or option is refused, with the nearest."""
    for option in options.keys() - options_of(name):
        raise misplaced(name, option, options_of(name))
    listing = SEARCHES[name]
    return resolve_name(listing.home)(criterion=criterion, **dict(listing.settled), **options)


def options_of(name: str) -> tuple[str, ...]:
    """The options that the search of this name takes."""
    if name not in SEARCHES:
        raise unknown("search", name, SEARCHES)
    return tuple(declared(SEARCHES[name].options))


def misplaced(method: str, option: str, known: Iterable[str]) -> InputError:
    """The error for an option that a search or another method lacks, which says who has it."""
    if option in declared(SpaceOptions):
        return InputError(f"Give `{option}` to the ModelSpace: it holds for every search.")
    if owners := [name for name in SEARCHES if option in options_of(name)]:
        return InputError(f"`{option}` is an option of {', '.join(owners)}, but not of {method}.")
    return unknown("option", option, known)
