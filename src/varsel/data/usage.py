"""Which rows and columns were used, and what became of the others."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

FEW_COLUMNS = 8
KEPT_PATTERNS = 2_000
_LARGE_SHARE = 0.1
_LISTED = 6


def is_costly(complete: int, rows: int) -> bool:
    """Whether keeping only the complete rows loses more than a tenth of them."""
    return rows - complete > _LARGE_SHARE * rows


class Recovery(NamedTuple):
    """Rows that leaving out a few columns would bring back."""

    columns: tuple[str, ...]
    rows: int
    exact: bool


@dataclass(frozen=True)
class RowCounts:
    """Counts of rows. Those of a table's chunks add up to the table's."""

    read: int
    used: int
    weightless: int
    incomplete: int
    """Rows lost for a missing predictor alone."""
    missing: Counter[str]
    patterns: Counter[frozenset[str]]
    """Of the incomplete rows, how many lack exactly these columns."""

    def __add__(self, other: "RowCounts") -> "RowCounts":
        return RowCounts(*(getattr(self, f.name) + getattr(other, f.name) for f in fields(self)))

    def recovery(self) -> Recovery | None:
        """The fewest columns that cost most of what a few can, if that is a large share."""
        costs: Counter[str] = Counter()
        for pattern, rows in self.patterns.items():
            costs.update(dict.fromkeys(pattern, rows))
        worst = sorted(costs, key=lambda name: (-costs[name], name))[:FEW_COLUMNS]
        gains = [
            sum(rows for pattern, rows in self.patterns.items() if pattern.issubset(worst[:count]))
            for count in range(len(worst) + 1)
        ]
        if not worst or gains[-1] < _LARGE_SHARE * (self.used + self.incomplete):
            return None
        count = next(count for count, gain in enumerate(gains) if gain >= 0.8 * gains[-1])
        exact = len(self.patterns) < KEPT_PATTERNS
        return Recovery(tuple(worst[:count]), gains[count], exact)


@dataclass(frozen=True)
class Usage:
    """What was done to the data, as figures and as sentences."""

    rows_read: int
    rows_used: int
    missing: Mapping[str, int] = field(default_factory=dict)
    """Missing cells by column, the most first."""
    weightless: int = 0
    recovery: Recovery | None = None
    set_aside: Mapping[str, str] = field(default_factory=dict)
    """Columns that are no candidates, and what each is."""
    codes: Mapping[str, list[str]] = field(default_factory=dict)
    """What look like codes for a missing value, in the columns set aside for them."""
    event: str | None = None
    status: str | None = None
    """For a time to an event, what says whether the event was seen."""
    imputed: Mapping[str, int] = field(default_factory=dict)
    """Imputed cells by column, the most first."""
    imputations: int = 0
    supplied: bool = False
    """Whether the imputations are the user's own."""
    blanks: tuple[str, ...] = ()
    """The factors whose empty cells are a level."""
    lead: int = 0
    index: str | None = None
    notes: tuple[str, ...] = ()
    """What the file's reader had to say."""

    @property
    def rows_incomplete(self) -> int:
        return max(self.rows_read - self.lead, 0) - self.rows_used - self.weightless

    def rows_sentence(self) -> str:
        if self.rows_used == self.rows_read:
            return f"All {_rows(self.rows_read)} used."
        reasons = []
        if self.rows_incomplete:
            columns = _listed(f"{name} ({count:,})" for name, count in self.missing.items())
            reasons.append(f"{self.rows_incomplete:,} left out for missing values in {columns}")
        if self.weightless:
            reasons.append(f"{self.weightless:,} with zero weight or no trials")
        if last := min(self.lead, self.rows_read):
            reasons.append(f"the last {last:,} with no later response to explain")
        return f"{self.rows_used:,} of {_rows(self.rows_read)} used: {'; '.join(reasons)}."

    def imputation_sentence(self) -> str:
        cells = sum(self.imputed.values())
        columns = _listed(f"{name} ({count:,})" for name, count in self.imputed.items())
        if self.supplied:
            differ = f"which differ in {columns}" if cells else "which are all the same"
            return f"The results are pooled over {self.imputations} given imputations, {differ}."
        return (
            f"{cells:,} missing cell{'s were' if cells > 1 else ' was'} imputed {self.imputations} "
            f"times, in {columns}. This assumes that cells are missing at random, given the other "
            "columns and the response."
        )

    def sentences(self) -> list[str]:
        sentences = [*self.notes, self.rows_sentence()]
        if self.set_aside:
            columns = (f"{name} ({why})" for name, why in self.set_aside.items())
            sentences.append(f"Set aside: {_listed(columns, 3 * _LISTED)}.")
        if self.blanks:
            sentences.append(f"Empty cells are a level of {_listed(self.blanks, 3 * _LISTED)}.")
        if self.status is not None:
            event = self.status if self.event is None else f"{self.event!r} in {self.status}"
            sentences.append(f"The event is {event}.")
        elif self.event is not None:
            sentences.append(f"The event is {self.event!r}.")
        if self.lead:
            order = "in the order given" if self.index is None else f"in order of {self.index}"
            sentences.append(f"Each row explains the response {_rows(self.lead)} ahead, {order}.")
        return sentences

    def warnings(self) -> list[str]:
        advice = [missing_code_advice(self.codes)] if self.codes else []
        if self.imputations:
            advice.insert(0, self.imputation_sentence())
        if self.recovery is None:
            return advice
        columns, rows, exact = self.recovery
        return [
            *advice,
            f"Missing values in {_listed(columns, FEW_COLUMNS)} cost many rows. Naming "
            f"{'it' if len(columns) == 1 else 'them'} in `exclude` would recover "
            f"{'' if exact else 'at least '}{_rows(rows)}, for {self.rows_used + rows:,} in all.",
        ]

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {
            "rows_incomplete": self.rows_incomplete,
            "recovery": self.recovery and self.recovery._asdict(),
        }


def missing_code_advice(codes: Mapping[str, list[str]]) -> str:
    found = list(dict.fromkeys(code for each in codes.values() for code in each))
    typed = found[0] if len(found) == 1 else f"[{', '.join(found)}]"
    return (
        f"A number far from all others in {listing(codes)} looks like a code for a missing value: "
        f"{_listed(found)}. If it is one, use `missing={typed}`; if not, `not_missing={typed}`."
    )


def _rows(count: int) -> str:
    return "1 row" if count == 1 else f"{count:,} rows"


def listing(names: Iterable[str]) -> str:
    """Quoted names for a message."""
    return _listed(map(repr, names))


def _listed(items: Iterable[str], most: int = _LISTED) -> str:
    names = list(items)
    if len(names) > most:
        names[most - 1 :] = [f"{len(names) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
