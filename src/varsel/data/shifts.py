"""The columns that lag() and diff() stand for. Each is made from earlier rows alone."""

from collections.abc import Iterable, Mapping
from contextlib import suppress

import numpy as np
import pandas as pd

from varsel.data.cached import CachedFrame
from varsel.data.dates import time_order
from varsel.data.formula.evaluation import values
from varsel.data.formula.functions import check_functions, learners_of
from varsel.data.formula.syntax import Call, as_variable, columns_of
from varsel.data.frames import check_columns
from varsel.data.kinds import Kind, doubtful_columns, kind_of
from varsel.errors import InputError

_INDEX = "the frame's index"


def with_shifts(frame: pd.DataFrame, shifts: Mapping[str, Call], index: str | None) -> pd.DataFrame:
    """The frame with those of these columns that it lacks, inner ones first. No row moves."""
    if not (shifts := {name: call for name, call in shifts.items() if name not in frame}):
        return frame
    order = np.arange(len(frame)) if index is None else time_order(frame[index], distinct=True)
    place = np.argsort(order)
    for name, call in shifts.items():
        inner, steps = as_variable(call.arguments[0]), call.arguments[1]
        assert isinstance(steps, float)
        check_functions(inner)
        check_columns(frame, columns_of(inner))
        for learner in learners_of(inner):
            raise InputError(f"{learner.source} would let {name} see later rows. Put it outside.")
        is_copied = call.function == "lag" and isinstance(inner, str)
        now = frame[inner] if is_copied else pd.Series(values(inner, frame, {}), frame.index)
        now = now.astype(float) if now.dtype.kind == "b" else now
        before = now.iloc[order].shift(min(int(steps), len(frame))).iloc[place]
        column = before if call.function == "lag" else now - before.to_numpy()
        frame = pd.concat([frame, column.rename(name)], axis=1)
    return frame


def present_columns(names: Iterable[str], shifts: Mapping[str, Call]) -> set[str]:
    """The data columns whose value in the same row goes into these, as x does into diff(x)."""
    found = set(names)
    for name, call in reversed(list(shifts.items())):
        if name in found and call.function == "diff":
            found.update(columns_of(call))
    return found


def check_time_order(frame: pd.DataFrame, what: str) -> None:
    """Rows that run backwards in time would explain the past by the future."""
    table = CachedFrame(frame.assign(**{_INDEX: frame.index}))
    ascending = {}
    for name in sorted(doubtful_columns(table), key=lambda name: (name == _INDEX, name)):
        with suppress(InputError):
            if kind_of(table, name) is Kind.DATE:
                order = time_order(table.frame[name], distinct=False)
                ascending[name if name == _INDEX else repr(name)] = (np.diff(order) > 0).all()
    if ascending and not any(ascending.values()):
        raise InputError(
            f"{what} needs the rows in time order, but {next(iter(ascending))} is out of order. "
            "Sort the rows, or name the column of times as the `index`."
        )
