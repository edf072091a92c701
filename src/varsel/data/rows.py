"""The one set of rows that every model uses."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from varsel.data.cached import CachedFrame
from varsel.data.coding import Coding, Grouping, Target
from varsel.data.dates import time_order
from varsel.data.formula.evaluation import values
from varsel.data.formula.functions import forgives_gaps, unwrapped
from varsel.data.formula.syntax import Variable, columns_of, name_of, shifts_among
from varsel.data.frames import cell_error, infinite
from varsel.data.groups import GroupCodes, group_codes
from varsel.data.matrix import (
    check_levels,
    column_of,
    design_matrix,
    level_codes,
    levels_of,
    offset_of,
)
from varsel.data.reading import with_values
from varsel.data.usage import FEW_COLUMNS, KEPT_PATTERNS, RowCounts, is_costly
from varsel.errors import InputError
from varsel.sample import Sample


class UsableRows(NamedTuple):
    """Row i of `inputs` explains row i of `outputs`. They differ only with a lead."""

    inputs: CachedFrame
    outputs: CachedFrame
    used: np.ndarray
    positions: np.ndarray
    """Where the used rows of `inputs` stand in the user's frame."""
    last: pd.DataFrame | None
    counts: RowCounts
    groups: Mapping[Grouping, GroupCodes]
    """For the used rows."""
    gaps: Mapping[str, np.ndarray]
    """By column, the missing cells of the used rows. They are there only to be imputed."""

    def filled(self) -> "UsableRows":
        """With a stand-in for each missing cell: the first value of its column."""
        columns, frame = {}, self.inputs.frame
        for name, mask in self.gaps.items():
            if mask.all():
                raise InputError(f"{name!r} has no value in any row that is used. Leave it out.")
            sources = np.arange(len(self.inputs))
            sources[self.used[mask]] = self.used[mask.argmin()]
            columns[name] = frame[name].array.take(sources)
        return self._replace(inputs=CachedFrame(with_values(frame, columns))) if columns else self


@dataclass(frozen=True)
class Profile:
    """Counts, levels and the response's range. Profiles of chunks add up."""

    counts: RowCounts
    levels: Mapping[Variable, frozenset[str]]
    lowest: float = np.inf
    highest: float = -np.inf

    def __post_init__(self) -> None:
        for factor, seen in self.levels.items():
            check_levels(factor, len(seen))

    def __add__(self, other: "Profile") -> "Profile":
        return Profile(
            self.counts + other.counts,
            {factor: seen | other.levels[factor] for factor, seen in self.levels.items()},
            min(self.lowest, other.lowest),
            max(self.highest, other.highest),
        )

    def with_response(self, y: np.ndarray) -> Self:
        return replace(self, lowest=y.min(initial=np.inf), highest=y.max(initial=-np.inf))


def usable_rows(
    table: CachedFrame, target: Target, coding: Coding, incomplete: str = "drop"
) -> UsableRows:
    frame, order = table.frame, np.arange(len(table))
    if target.index is not None:
        order = time_order(frame[target.index], distinct=target.lead > 0)
        table = CachedFrame(frame := frame.iloc[order])
    inputs, outputs, last = table, table, None
    if target.lead:
        inputs, outputs = (
            CachedFrame(frame.iloc[: -target.lead]),
            CachedFrame(frame.iloc[target.lead :]),
        )
        last = frame.iloc[-1:].copy()
        if target.index is not None:
            last = last.set_index(target.index, drop=False)

    gaps = gaps_of(outputs, target.variables, coding)
    groups = {grouping: group_codes(grouping, outputs.frame) for grouping in target.groupings}
    gaps |= {each.name: gap for each, found in groups.items() if (gap := found.codes < 0).any()}
    counted = np.flatnonzero(~any_of(gaps, len(inputs)))
    known = len(counted)
    for variable in (target.weights, target.trials):
        if variable is not None:
            amounts = column_of(variable, coding, outputs, counted)
            check_cells(
                variable, amounts, outputs.frame.index[counted], amounts < 0, "zero or more"
            )
            counted = counted[amounts > 0]
    holes = gaps_of(inputs, coding.variables, coding)
    used = counted[~any_of(holes, len(inputs))[counted]] if holes else counted
    imputed = {}
    if incomplete == "impute" or (incomplete == "auto" and is_costly(len(used), len(counted))):
        # An offset is known or nothing, and the rows before the first have no values to recover.
        fixed = {*columns_of(*coding.offsets), *shifts_among(holes)}
        imputed = {name: holes.pop(name) for name in list(holes) if name not in fixed}
        used = counted[~any_of(holes, len(inputs))[counted]]

    for name, mask in holes.items():
        gaps[name] = gaps.get(name, False) | mask
    missing = Counter({name: int(mask.sum()) for name, mask in gaps.items()})
    lost = len(counted) - len(used)
    patterns = _patterns({name: mask[counted] for name, mask in holes.items()} if lost else {})
    counts = RowCounts(len(frame), len(used), known - len(counted), lost, missing, patterns)
    groups = {grouping: found.on(used) for grouping, found in groups.items()}
    imputed = {name: mask[used] for name, mask in imputed.items() if mask[used].any()}
    return UsableRows(inputs, outputs, used, order[used], last, counts, groups, imputed)


def gaps_of(
    table: CachedFrame, variables: Sequence[Variable], coding: Coding
) -> dict[str, np.ndarray]:
    """By column, the missing cells that leave one of these variables without a value."""
    if coding.levels:
        variables = [each for each in variables if not coding.has_blank(each)]
    missing = table.gaps(names := columns_of(*variables))
    for name in sorted(table.infinite.intersection(names), key=names.index):
        raise infinite(table.frame[name], np.isinf(table.numbers(name)))
    gaps: dict[str, np.ndarray] = {}
    for variable in variables if missing else ():
        own = {name: missing[name] for name in columns_of(variable) if name in missing}
        if own and forgives_gaps(variable):
            unknown = any_of(own, len(table))
            result = values(unwrapped(variable), table.frame[unknown], coding.learned)
            unknown[np.flatnonzero(unknown)] = np.isnan(result).reshape(len(result), -1)[:, 0]
            own = {name: mask & unknown for name, mask in own.items()}
        gaps |= {name: gaps.get(name, False) | mask for name, mask in own.items()}
    return {name: mask for name, mask in gaps.items() if mask.any()}


def any_of(masks: dict[str, np.ndarray], length: int) -> np.ndarray:
    union = np.zeros(length, bool)
    for mask in masks.values():
        union |= mask
    return union


def _patterns(masks: dict[str, np.ndarray]) -> Counter[frozenset[str]]:
    """How many rows lack exactly each small set of columns, for the commonest sets."""
    if not masks:
        return Counter()
    table = np.column_stack(list(masks.values()))
    rows = table[np.isin(table.sum(axis=1), range(1, FEW_COLUMNS + 1))]
    commonest = Counter(rows.view(f"V{len(masks)}").ravel().tolist()).most_common(KEPT_PATTERNS)
    return Counter({frozenset(compress(masks, lacks)): count for lacks, count in commonest})


def check_cells(
    variable: Variable, cells: np.ndarray, index: pd.Index, bad: np.ndarray, allowed: str
) -> None:
    if bad.any():
        column = pd.Series(cells, index, name=name_of(variable))
        raise cell_error(column, bad, f"but it must be {allowed}.")


def sample_of(rows: UsableRows, target: Target, coding: Coding) -> Sample:
    index = rows.outputs.frame.index[rows.used]

    def output(variable: Variable) -> np.ndarray:
        return column_of(variable, coding, rows.outputs, rows.used)

    def is_event(variable: Variable) -> np.ndarray:
        if target.event is None:
            return output(variable)
        codes, levels = levels_of(variable, coding, rows.outputs, rows.used)
        return np.array([level == target.event for level in levels], float)[codes]

    def codes(grouping: Grouping) -> np.ndarray:
        found = rows.groups[grouping]
        return found.among(grouping.labels) if grouping.labels else found.codes

    def stacked(groupings: Sequence[Grouping]) -> np.ndarray | None:
        return np.array([codes(each) for each in groupings]).T if groupings else None

    trials, weights, start = (
        None if each is None else output(each)
        for each in (target.trials, target.weights, target.start)
    )
    if target.classes:
        y = level_codes(target.variable, target.classes, coding, rows.outputs, rows.used) * 1.0
    elif target.status is None:
        y = is_event(target.variable)
    else:
        y = np.ones(len(index)) if target.variable == target.status else output(target.variable)
        if start is None:
            check_cells(target.variable, y, index, y < 0, "zero or more")
        else:
            check_cells(target.variable, y, index, y <= start, "later than the row's start")
    if trials is not None:
        outside = (y < 0) | (y > trials)
        check_cells(target.variable, y, index, outside, "between 0 and the number of trials")
        y /= trials
    if (sampled := target.weight_kind == "sampling") and weights is not None and len(weights):
        weights /= weights.mean()
    return Sample(
        design_matrix(coding, rows.inputs, rows.used),
        y,
        weights,
        offset_of(coding, rows.inputs, rows.used),
        trials,
        coding.intercept,
        status=None if target.status is None else is_event(target.status),
        start=start,
        strata=None if target.strata is None else codes(target.strata),
        classes=target.classes,
        clusters=stacked(target.clusters),
        survey_strata=None if target.survey_strata is None else codes(target.survey_strata),
        absorbed=stacked(target.absorbed),
        places=rows.positions,
        sampled=sampled,
    )
