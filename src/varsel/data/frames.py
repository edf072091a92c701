"""Tables of any library as pandas frames, and their columns as numbers or levels."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Protocol, runtime_checkable

import numpy as np
import pandas as pd

from varsel.data.cells import NO_VALUE, number_in
from varsel.data.cells import label as label
from varsel.errors import InputError, require, unknown


@runtime_checkable
class Columnar(Protocol):
    """A polars or pyarrow table."""

    schema: object

    def to_pandas(self) -> pd.DataFrame: ...


def as_frame(data: Any, names: Sequence[str] = ()) -> pd.DataFrame:
    """A pandas frame with distinct text names. A bare array's columns are called `names`."""
    frame = _convert(data, names)
    if frame.columns.inferred_type != "string":
        frame = frame.set_axis([_column_name(label) for label in frame.columns], axis=1)
    if not frame.columns.is_unique:
        twice = frame.columns[frame.columns.duplicated()][0]
        raise InputError(f"Two columns are both named {twice!r}. Rename or drop one.")
    return frame


def _convert(data: Any, names: Sequence[str]) -> pd.DataFrame:
    if isinstance(data, pd.DataFrame):
        return data
    if type(data).__name__ == "LazyFrame":
        data = data.collect()
    if type(data).__module__.startswith("dask.dataframe"):
        return data.compute()
    if isinstance(data, Columnar):
        require("pyarrow", "files")
        return sort_categories(data.to_pandas())
    if type(data).__module__.startswith("scipy.sparse"):
        data = data.toarray()
    if isinstance(data, pd.Series):
        is_column = data.name in names or data.index.dtype.kind != "O"
        data = data.to_frame() if is_column else data.to_dict()
    if not isinstance(data, pd.DataFrame | Mapping | np.ndarray | list | tuple):
        raise InputError(
            f"The data is a {type(data).__name__}, not a table. Pass a pandas, polars or pyarrow "
            "table, a dict of columns or an array; varsel.read reads a file."
        )
    try:
        is_one_row = isinstance(data, Mapping) and not any(map(np.ndim, data.values()))
        frame = pd.DataFrame([data] if is_one_row else data).infer_objects()
    except ValueError as error:
        raise InputError(f"The data is not a table: {error}.") from error
    if not isinstance(frame.columns, pd.RangeIndex):
        return frame
    if names and len(names) != frame.shape[1]:
        raise InputError(
            f"The array has {frame.shape[1]} columns, and the model was chosen from {len(names)}. "
            "Pass them all in the same order, or pass a frame with the chosen ones by name."
        )
    return frame.set_axis(list(names) or [f"x{j}" for j in frame.columns], axis=1)


def sort_categories(frame: pd.DataFrame) -> pd.DataFrame:
    """Arrow lists unordered categories as it met them, which is no order that a user chose."""
    for name, dtype in frame.dtypes.items():
        if isinstance(dtype, pd.CategoricalDtype) and not dtype.ordered:
            order = sorted(dtype.categories, key=lambda level: level_order(label(level)))
            frame[name] = frame[name].cat.reorder_categories(order)
    return frame


def _column_name(name: object) -> str:
    return " ".join(map(str, name)).strip() if isinstance(name, tuple) else str(name)


def row_name(index: pd.Index, position: int) -> str:
    """A row as both a spreadsheet user and a pandas user can find it."""
    value = index[position]
    if isinstance(value, int | np.integer):
        return f"row {value + 1} (index {value})"
    return f"the row with index {label(value)!r}"


def cell_error(column: pd.Series, bad: np.ndarray, complaint: str) -> InputError:
    """Name the first of the bad cells."""
    position = int(np.argmax(bad))
    value = column.iloc[position]
    shown = repr(value[:60]) if isinstance(value, str) else label(value)[:60]
    return InputError(
        f"{column.name!r} is {shown} in {row_name(column.index, position)}, {complaint}"
    )


def infinite(column: pd.Series, where: np.ndarray) -> InputError:
    return cell_error(column, where, "and values must be finite. Correct or empty the cell.")


def level_order(level: str) -> tuple[float, str, str]:
    """Numbers by value, then words alphabetically whatever their case."""
    number = number_in(level) if level[-1:].isdigit() else np.nan
    return (number if np.isfinite(number) else np.inf, level.casefold(), level)


def factorize(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Each cell's position among the distinct labels, or -1 where it is missing or blank."""
    try:
        codes, values = column.array.factorize()
    except (TypeError, NotImplementedError) as error:
        raise InputError(f"{column.name!r} holds neither numbers nor text.") from error
    labels = [label(value) for value in values.tolist()]
    kept = dict.fromkeys(text for text in labels if text not in NO_VALUE)
    positions = {text: at for at, text in enumerate(kept)}
    if len(positions) < len(labels):  # some values were blank or alike
        codes = np.array([*(positions.get(text, -1) for text in labels), -1])[codes]
    return codes, list(positions)


def may_be_text(column: pd.Series) -> bool:
    return column.dtype.kind in "OUS"


def is_missing(column: pd.Series) -> np.ndarray:
    return factorize(column)[0] < 0 if may_be_text(column) else column.isna().to_numpy()


def numbers(column: pd.Series) -> np.ndarray:
    """A column as floats, with NaN where it is missing. Dates and durations count in days."""
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    if column.dtype.kind == "M":
        column = pd.Series(pd.DatetimeIndex(column).tz_localize(None) - np.datetime64(0, "s"))
    if column.dtype.kind == "m":
        return np.asarray(pd.TimedeltaIndex(column) / pd.Timedelta(days=1))
    if column.dtype.kind in "fiub":
        return column.to_numpy(np.float64, na_value=np.nan)
    codes, labels = factorize(column)
    cells = pd.Series(labels, dtype=object).replace({"True": "1", "False": "0"})
    parsed = np.array([number_in(cell) for cell in cells])
    if np.isnan(parsed).all():
        parsed = numbers(pd.to_datetime(cells, format="ISO8601", errors="coerce", utc=True))
    values = np.append(parsed, np.nan)[codes]
    if (unread := np.isnan(values) & (codes >= 0)).any():
        raise cell_error(column, unread, "where a number is needed. Correct or empty the cell.")
    if (endless := np.isinf(values)).any():
        raise infinite(column, endless)
    return values


def check_columns(frame: pd.DataFrame, names: Iterable[str]) -> None:
    for name in names:
        if name not in frame:
            raise unknown("column", name, frame.columns)
