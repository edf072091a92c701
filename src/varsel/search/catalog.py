"""The searches by name. Each is imported only when it runs."""

from collections.abc import Iterable, Mapping
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, NamedTuple

from varsel.errors import InputError, unknown
from varsel.options import Record, declared
from varsel.options.exact import ExactOptions
from varsel.options.paths import LassoOptions, RidgeOptions, StepwiseOptions
from varsel.options.space import SpaceOptions

if TYPE_CHECKING:
    from varsel.search.outcome import Search


class Listing(NamedTuple):
    summary: str
    options: type[Record]
    home: str
    """The class, as "module:name"."""
    settled: Mapping[str, object] = {}
    """The arguments that the search's name stands for."""


_EXACT, _LASSO = "varsel.search.exact:BestSubset", "varsel.search.lasso:Lasso"
_STEPS = "varsel.search.stepwise:Stepwise"
SEARCHES = {
    "best": Listing("The best subset, with a proof.", ExactOptions, _EXACT),
    "forward": Listing(
        "Add one term at a time.", StepwiseOptions, _STEPS, {"direction": "forward"}
    ),
    "backward": Listing(
        "Drop one term at a time.", StepwiseOptions, _STEPS, {"direction": "backward"}
    ),
    "stepwise": Listing(
        "Add and drop terms in turn.", StepwiseOptions, _STEPS, {"direction": "both"}
    ),
    "lasso": Listing("Choose a point on the lasso path.", LassoOptions, _LASSO),
    "ridge": Listing("Shrink every coefficient.", RidgeOptions, _LASSO, {"l1_ratio": 0.0}),
}
COMPARED = ("best", "forward", "backward", "stepwise", "lasso")
"""The searches that drop terms, and so can be set side by side."""


def make_search(name: str, criterion: str | float | None = None, **options: Any) -> "Search":
    """The search of this name. An unknown name or option is refused, with the nearest."""
    if name not in SEARCHES:
        raise unknown("search", name, SEARCHES)
    _, record, home, settled = SEARCHES[name]
    for option in options.keys() - declared(record).keys():
        raise misplaced(name, option, declared(record))
    return resolve_name(home)(criterion=criterion, **settled, **options)


def misplaced(method: str, option: str, known: Iterable[str]) -> InputError:
    """The error for an option that a search or another method lacks, which says who has it."""
    if option in declared(SpaceOptions):
        return InputError(f"Give `{option}` to the ModelSpace: it holds for every search.")
    if owners := [name for name, each in SEARCHES.items() if option in declared(each.options)]:
        return InputError(f"`{option}` is an option of {', '.join(owners)}, but not of {method}.")
    return unknown("option", option, known)
