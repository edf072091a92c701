"""How a table becomes a design."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from varsel.options import Record, option
from varsel.options.values import COLUMN, FLAG, NAMED_LISTS, NAMES, WORDS, Value, whole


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
    offset: Any = option(None, COLUMN, "Added to the linear predictor, with no coefficient.")
    exposure: Any = option(None, COLUMN, "The time or size at risk. Its log is the offset.")
    trials: Any = option(None, COLUMN, "The trials, when the response counts successes.")
    event: Any = option(
        None, Value("LEVEL"), "The level of a yes/no response that counts as the event."
    )
    lead: int = option(0, whole(), "Explain the response this many rows later, and forecast it.")
    index: str | None = option(None, COLUMN, "The dates or numbers that put the rows in order.")
