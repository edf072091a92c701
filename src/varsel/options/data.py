"""How a table becomes a design."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from varsel.options import Record, option
from varsel.options.values import COLUMN, FLAG, NAMED_LISTS, NAMES, WORDS, Value, one_of, whole


def _names_or_values(name: str, given: Any) -> Any:
    """A few strings name columns. Anything else holds a value for each row."""
    names = [given] if isinstance(given, str) else given
    is_short = isinstance(names, list | tuple) and len(names) <= _MOST_GROUPINGS
    return tuple(names) if is_short and all(isinstance(each, str) for each in names) else given


_MOST_GROUPINGS = 10
_GROUPINGS = NAMES._replace(placeholder="COLUMN", check=_names_or_values)


@dataclass(frozen=True, kw_only=True, eq=False)
class DataOptions(Record):
    title = "Candidates and rows"

    include: Sequence[str] = option((), NAMES, "Terms that every model must hold.")
    exclude: Sequence[str] = option((), NAMES, "Columns or terms that are no candidates.")
    categorical: Sequence[str] = option((), NAMES, "Columns of codes that stand for levels.")
    not_missing: Sequence[str | float] = option(
        (), WORDS, "Numbers that look like codes for a missing value, such as -999, but are real."
    )
    groups: Mapping[str, Sequence[str]] | None = option(
        None, NAMED_LISTS, "A name for each list of terms that enter and leave as one."
    )
    interactions: bool = option(False, FLAG, "Add every product of two candidates.")
    squares: bool = option(False, FLAG, "Add the square of every numeric candidate.")
    hierarchy: bool = option(
        True, FLAG, "`hierarchy=False` lets an interaction or a square enter without its parts."
    )
    intercept: bool = option(True, FLAG, "`intercept=False` fits through the origin.")
    weights: Any = option(
        None, COLUMN, "The weight of each row: a column, an expression or, in Python, the values."
    )
    weight_kind: str | None = option(
        None,
        one_of("precision", "frequency", "sampling"),
        "What the weights are: precision (1 / variance), frequency (counts of rows) or sampling.",
    )
    offset: Any = option(None, COLUMN, "Added to the linear predictor, with no coefficient.")
    exposure: Any = option(None, COLUMN, "The time or size at risk. Its log is the offset.")
    trials: Any = option(None, COLUMN, "The trials, when the response counts successes.")
    event: Any = option(
        None, Value("LEVEL"), "The level of a yes/no response, or of a status, that is the event."
    )
    time: str | None = option(None, COLUMN, "In place of a formula: the time to an event.")
    status: Any = option(
        None, COLUMN, 'Whether the event was seen: a column, or an expression such as "state == 2".'
    )
    entry: Any = option(None, COLUMN, "When each row came to be at risk, if not at time 0.")
    order: Sequence[Any] = option((), NAMES, "The classes of the response, from the lowest.")
    strata: Any = option(
        (), _GROUPINGS, "A survey's strata or, in a Cox model, rows with their own baseline hazard."
    )
    cluster: Any = option((), _GROUPINGS, "One or two columns within which rows are dependent.")
    absorb: Any = option((), _GROUPINGS, "Factors that every model allows for, with no columns.")
    incomplete: str = option(
        "auto",
        one_of("auto", "drop", "impute"),
        "Rows with missing cells: drop, impute, or auto, which drops them if at most a tenth.",
    )
    lead: int = option(0, whole(), "Explain the response this many rows later, and forecast it.")
    index: str | None = option(None, COLUMN, "The dates or numbers that put the rows in order.")
