"""A long table of imputations, one under another, as mice, Stata, SPSS and SAS write it."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from varsel.checks import as_spelt
from varsel.data.frames import cell_error, factorize, level_order
from varsel.errors import InputError, unknown

_NUMBERS = (".imp", "_mi_m", "Imputation_", "_Imputation_")
_ROWS = (".id", "_mi_id")
_ORIGINAL = ("0", "original data")


def imputation_column(columns: Collection[str], named: str | None) -> str | None:
    """The column that numbers the imputations: the user's, or one with a usual name."""
    if named is not None and as_spelt(named, columns) not in columns:
        raise unknown("column", named, columns)
    names = _NUMBERS if named is None else [as_spelt(named, columns)]
    return next((name for name in names if name in columns), None)


def separate(frame: pd.DataFrame, column: str) -> list[pd.DataFrame]:
    """The completed tables. Number 0 is the original, and gives only rows that the others lack."""
    codes, numbers = factorize(frame[column])
    if (codes < 0).any():
        raise cell_error(frame[column], codes < 0, "but every row must belong to an imputation.")
    row = next((name for name in _ROWS if name in frame), None)
    frame = frame.drop(columns=[column, "_mi_miss"], errors="ignore")
    parts = {numbers[code]: frame.iloc[np.flatnonzero(codes == code)] for code in np.unique(codes)}
    originals = [parts.pop(number) for number in numbers if number.casefold() in _ORIGINAL]
    tables = [parts[number] for number in sorted(parts, key=level_order)] or originals or [frame]
    if row is not None:  # Stata's mlong style repeats only the incomplete rows
        if any(table[row].duplicated().any() for table in tables):
            raise InputError(f"{row!r} repeats within an imputation. Give each row its own value.")
        tables = [pd.concat([table, *originals]).drop_duplicates(row) for table in tables]
        tables = [table.sort_values(row).drop(columns=row) for table in tables]
    return [table.reset_index(drop=True) for table in tables]
