"""The design matrix of a frame's rows."""

from collections.abc import Callable, Iterable
from functools import cache
from itertools import product as cartesian

import numpy as np
import pandas as pd

from varsel.data import limits
from varsel.data.cached import CachedFrame
from varsel.data.cells import level_meant
from varsel.data.coding import BLANK, Coding, ProductColumns
from varsel.data.formula.algebra import product_name
from varsel.data.formula.evaluation import categories, values
from varsel.data.formula.functions import unwrapped
from varsel.data.formula.syntax import Variable, columns_of, name_of
from varsel.data.frames import cell_error, factorize
from varsel.data.usage import listing
from varsel.errors import InputError


def check_size(coding: Coding, rows: int) -> None:
    advice = "Use fewer interactions, or name factors with many levels in `exclude`."
    widths = coding.built_widths()
    for product, width in widths.items():
        limits.check(width, limits.MAX_LEVELS, f"columns for {product_name(product)!r}", advice)
    built = sum(widths.values())
    limits.check(built, limits.MAX_COLUMNS, "columns for factors and interactions", advice)
    what = f"cells ({rows:,} rows by {built:,} columns for factors and interactions)"
    limits.check(rows * built, limits.MAX_ADDED_CELLS, what, advice)
    if rows > limits.MAX_ADDED_RANK:  # The time to compress rows grows as the columns squared.
        what = f"columns for factors and interactions on {rows:,} rows"
        limits.check(built, limits.MAX_ADDED_RANK, what, advice)


def check_levels(factor: Variable, count: int) -> None:
    advice = "Merge the rare ones, or name it in `exclude`."
    limits.check(count, limits.MAX_LEVELS, f"levels seen in {name_of(factor)!r}", advice)


def design_matrix(coding: Coding, table: CachedFrame, rows: np.ndarray) -> np.ndarray:
    """All the design columns on these complete, ascending rows, in Fortran order."""
    layout = coding.layout
    allocate = np.zeros if layout.blocks else np.empty
    x = allocate((len(rows), len(layout.names)), order="F")
    kept = slice(None) if len(rows) == len(table) else rows
    for name, position in layout.plain.items():
        x[:, position] = table.numbers(name)[kept]
    fill_products(x, layout.blocks, coding, lambda each: encoded(each, coding, table, rows))
    return x


def encoded(variable: Variable, coding: Coding, table: CachedFrame, rows: np.ndarray) -> np.ndarray:
    """A factor's level numbers, or a row for each of a number's columns."""
    if variable in coding.levels:
        return level_codes(variable, coding.levels[variable], coding, table, rows)
    result = np.atleast_2d(values(variable, _take(variable, table, rows), coding.learned).T)
    if len(result) != len(coding.labels(variable)):
        raise InputError(f"In {name_of(variable)}, poly, bs or ns must be the outermost call.")
    return result


def fill_products(
    x: np.ndarray,
    blocks: Iterable[ProductColumns],
    coding: Coding,
    encode: Callable[[Variable], np.ndarray],
) -> None:
    """Write these products into their columns of a Fortran array, which hold zeros."""
    flat, evaluated = x.ravel(order="F"), cache(encode)
    for product, positions in blocks:
        cell: np.ndarray | int = 0
        stride, numeric = 1, []
        for variable in product:
            if variable in coding.levels:
                cell = cell + stride * evaluated(variable)
                stride *= len(coding.levels[variable])
            else:
                numeric.append([(stride * j, each) for j, each in enumerate(evaluated(variable))])
                stride *= len(numeric[-1])
        for combination in cartesian(*numeric):
            column = positions[cell + sum(shift for shift, _ in combination)]
            value = np.prod([each for _, each in combination], axis=0)
            if column.ndim == 0:
                x[:, column] = value
            else:
                coded = np.flatnonzero(column >= 0)
                flat[column[coded] * len(x) + coded] = value[coded] if combination else 1.0


def offset_of(coding: Coding, table: CachedFrame, rows: np.ndarray) -> np.ndarray | None:
    if not coding.offsets:
        return None
    return np.sum([column_of(each, coding, table, rows) for each in coding.offsets], axis=0)


def column_of(
    variable: Variable, coding: Coding, table: CachedFrame, rows: np.ndarray
) -> np.ndarray:
    """One number for each of these rows."""
    if isinstance(variable, str):
        return table.numbers(variable)[rows].astype(float, copy=False)
    result = values(variable, _take(variable, table, rows), coding.learned).copy()
    if result.ndim > 1:
        raise InputError(f"{name_of(variable)} has several columns, where one is needed.")
    return result


def levels_of(
    variable: Variable, coding: Coding, table: CachedFrame, rows: np.ndarray
) -> tuple[np.ndarray, list[str]]:
    """For each of these rows a position among the labels, which may include other rows' too."""
    if isinstance(name := unwrapped(variable), str):
        codes, labels = table.levels(name)
        if coding.has_blank(variable):
            codes, labels = np.where(codes < 0, len(labels), codes), [*labels, BLANK]
        return codes if len(rows) == len(codes) else codes[rows], labels
    column = categories(variable, _take(variable, table, rows), coding.learned)
    check_levels(variable, column.nunique())
    return factorize(column)


def _take(variable: Variable, table: CachedFrame, rows: np.ndarray) -> pd.DataFrame:
    """A transform need not be defined on the rows that are left out."""
    frame = table.frame
    return frame if len(rows) == len(frame) else frame[columns_of(variable)].iloc[rows]


def level_codes(
    variable: Variable,
    levels: tuple[str, ...],
    coding: Coding,
    table: CachedFrame,
    rows: np.ndarray,
) -> np.ndarray:
    """For each of these complete rows, its position among the levels. Any other is refused."""
    codes, labels = levels_of(variable, coding, table, rows)
    known = {level: code for code, level in enumerate(levels)}
    recoded = np.array([known.get(label, -1) for label in labels], int)[codes]
    if not (recoded < 0).any():
        return recoded
    for position in np.unique(codes[recoded < 0]):
        if (meant := level_meant(labels[position], levels)) is None:
            break
        recoded[codes == position] = known[meant]
    if (recoded < 0).any():
        column = categories(variable, _take(variable, table, rows), coding.learned)
        raise cell_error(
            column, recoded < 0, f"a level that the model never saw. It has {listing(levels)}."
        )
    return recoded
