"""The one set of rows that every model uses."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from varsel.data.coding import Coding, Target
from varsel.data.dates import time_order
from varsel.data.formula.evaluation import values
from varsel.data.formula.functions import forgives_gaps, unwrapped
from varsel.data.formula.syntax import Variable, columns_of, name_of
from varsel.data.frames import cell_error, infinite, is_missing, number_columns
from varsel.data.matrix import check_levels, column_of, design_matrix, levels_of, offset_of
from varsel.data.usage import FEW_COLUMNS, KEPT_PATTERNS, RowCounts
from varsel.errors import InputError
from varsel.sample import Sample


class UsableRows(NamedTuple):
    """Row i of `inputs` explains row i of `outputs`. They differ only with a lead."""

    inputs: pd.DataFrame
    outputs: pd.DataFrame
    used: np.ndarray
    positions: np.ndarray
    """Where the used rows of `inputs` stand in the user's frame."""
    last: pd.DataFrame | None
    counts: RowCounts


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

    def constant_factors(self) -> list[Variable]:
        """The factors with one level, which can be set aside unless they have cost rows."""
        constant = [factor for factor, seen in self.levels.items() if len(seen) == 1]
        for factor in constant:
            if frozenset(columns_of(factor)) in self.counts.patterns:
                raise InputError(
                    f"{name_of(factor)!r} is either {min(self.levels[factor])!r} or empty. If "
                    "empty is a level, fill in those cells; if not, name the column in `exclude`."
                )
        return constant


def usable_rows(frame: pd.DataFrame, target: Target, coding: Coding) -> UsableRows:
    order = np.arange(len(frame))
    if target.index is not None:
        order = time_order(frame[target.index], distinct=target.lead > 0)
        frame = frame.iloc[order]
    inputs, outputs, last = frame, frame, None
    if target.lead:
        inputs, outputs = frame.iloc[: -target.lead], frame.iloc[target.lead :]
        last = frame.iloc[-1:].copy()
        if target.index is not None:
            last = last.set_index(target.index, drop=False)

    gaps = gaps_of(outputs, target.variables, coding)
    counted = np.flatnonzero(~any_of(gaps, len(inputs)))
    known = len(counted)
    for variable in (target.weights, target.trials):
        if variable is not None:
            amounts = column_of(variable, coding, outputs, counted)
            check_cells(variable, amounts, outputs.index[counted], amounts < 0, "zero or more")
            counted = counted[amounts > 0]
    holes = gaps_of(inputs, coding.variables, coding)
    used = counted[~any_of(holes, len(inputs))[counted]] if holes else counted

    for name, mask in holes.items():
        gaps[name] = gaps.get(name, False) | mask
    missing = Counter({name: int(mask.sum()) for name, mask in gaps.items()})
    lost = len(counted) - len(used)
    patterns = _patterns({name: mask[counted] for name, mask in holes.items()} if lost else {})
    counts = RowCounts(len(frame), len(used), known - len(counted), lost, missing, patterns)
    return UsableRows(inputs, outputs, used, order[used], last, counts)


def gaps_of(
    frame: pd.DataFrame, variables: Sequence[Variable], coding: Coding
) -> dict[str, np.ndarray]:
    """By column, the missing cells that leave one of these variables without a value."""
    missing = missing_cells(frame, columns_of(*variables))
    gaps: dict[str, np.ndarray] = {}
    for variable in variables if missing else ():
        own = {name: missing[name] for name in columns_of(variable) if name in missing}
        if own and forgives_gaps(variable):
            unknown = any_of(own, len(frame))
            result = values(unwrapped(variable), frame[unknown], coding.learned)
            unknown[np.flatnonzero(unknown)] = np.isnan(result).reshape(len(result), -1)[:, 0]
            own = {name: mask & unknown for name, mask in own.items()}
        gaps |= {name: gaps.get(name, False) | mask for name, mask in own.items()}
    return {name: mask for name, mask in gaps.items() if mask.any()}


def missing_cells(frame: pd.DataFrame, names: Sequence[str]) -> dict[str, np.ndarray]:
    """Where each column that has missing cells has them. Infinite cells are refused."""
    dtypes = dict(zip(frame.columns.tolist(), frame.dtypes.tolist(), strict=True))
    found, floats = {}, []
    for name in names:
        if (dtype := dtypes[name]).kind == "f":
            floats.append(name)
        elif dtype.kind not in "iub" or not isinstance(dtype, np.dtype):
            found[name] = is_missing(frame[name])
    with np.errstate(all="ignore"):
        for name, cells in zip(floats, number_columns(frame, floats), strict=True):
            if not math.isfinite(np.einsum("i->", cells)):
                if (endless := np.isinf(cells)).any():
                    raise infinite(frame[name], endless)
                found[name] = np.isnan(cells)
    return {name: found[name] for name in names if name in found and found[name].any()}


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
    def output(variable: Variable | None) -> np.ndarray | None:
        if variable is None:
            return None
        return column_of(variable, coding, rows.outputs, rows.used)

    if target.event is None:
        y = column_of(target.variable, coding, rows.outputs, rows.used)
    else:
        codes, levels = levels_of(target.variable, coding, rows.outputs, rows.used)
        y = np.array([level == target.event for level in levels], float)[codes]
    if (trials := output(target.trials)) is not None:
        index, outside = rows.outputs.index[rows.used], (y < 0) | (y > trials)
        check_cells(target.variable, y, index, outside, "between 0 and the number of trials")
        y /= trials
    x = design_matrix(coding, rows.inputs, rows.used)
    offset = offset_of(coding, rows.inputs, rows.used)
    return Sample(x, y, output(target.weights), offset, trials, coding.intercept)
