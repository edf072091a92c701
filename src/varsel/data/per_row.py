"""The options that give each row a value: weights, offsets and groups."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from varsel.data import limits
from varsel.data.coding import Grouping, Target
from varsel.data.formula.evaluation import learned_values
from varsel.data.formula.functions import check_functions
from varsel.data.formula.syntax import Call, Variable, columns_of, name_of, parse, source_of
from varsel.data.frames import cell_error, check_columns
from varsel.data.options import GROUPINGS, PER_ROW, Options
from varsel.errors import InputError, unknown


def attach_arrays(frame: pd.DataFrame, options: Options) -> tuple[pd.DataFrame, Options]:
    """Turn each option given as a value for each row into a column, and name that instead."""
    for option in PER_ROW:
        given = getattr(options, option)
        if given is not None and not isinstance(given, str):
            frame, name = attach(frame, given, option, f"`{option}`")
            options = replace(options, **{option: name})  # type: ignore[arg-type]
    for option in GROUPINGS:
        if not isinstance(given := getattr(options, option), tuple):
            names = []
            for _, column in pd.DataFrame(given).items() if np.ndim(given) == 2 else [(0, given)]:
                values = (
                    column if isinstance(given, pd.DataFrame | pd.Series) else np.asarray(column)
                )
                frame, name = attach(frame, values, option, f"`{option}`")
                names.append(name)
            options = replace(options, **{option: names})  # type: ignore[arg-type]
    named = (options.index, *options.strata, *options.cluster, *options.absorb)
    if levels := [
        name for name in frame.index.names if name and name in named and name not in frame
    ]:
        frame = frame.reset_index(levels)
    return frame, options


def attach(frame: pd.DataFrame, given: Any, name: str, what: str) -> tuple[pd.DataFrame, str]:
    """The frame with these values as a column, by position, and that column's name."""
    if np.ndim(given) == 2 and np.shape(given)[1] == 1:
        given = given.iloc[:, 0] if isinstance(given, pd.DataFrame) else np.ravel(given)
    if np.shape(given) != (len(frame),):
        raise InputError(
            f"{what} needs one value for each of the {len(frame):,} rows, "
            f"but its shape is {np.shape(given)}."
        )
    if isinstance(given, pd.Series):
        index = given.index
        if not index.equals(frame.index) and index.isin(frame.index).all():
            raise InputError(
                f"{what} has the rows in another order than the data. Sort them alike."
            )
        column = given.set_axis(frame.index)
    else:
        column = pd.Series(np.asanyarray(given), frame.index)
    if isinstance(own := getattr(given, "name", None), str) and own:
        if own in frame and frame[own].equals(column):
            return frame, own
        name = name if own in frame else own
    while name in frame:
        name += "_"
    return pd.concat([frame, column.rename(name)], axis=1), name


def variable_of(text: str | None, frame: pd.DataFrame) -> Variable | None:
    """A column by its exact name, whatever that looks like, or else an expression."""
    if text is None or text in frame:
        return text
    if not any(sign in text for sign in "(/*^+=<>"):
        raise unknown("column", text, frame.columns)
    check_variables(frame, [variable := parse(text)])
    return variable


def check_variables(frame: pd.DataFrame, variables: list[Variable]) -> None:
    for variable in variables:
        check_functions(variable)
    check_columns(frame, columns_of(*variables))


def offsets_of(options: Options, frame: pd.DataFrame) -> list[Variable]:
    offset, exposure = variable_of(options.offset, frame), variable_of(options.exposure, frame)
    logarithm = exposure and Call("log", (exposure,), source=f"log({source_of(exposure)})")
    return [each for each in (offset, logarithm) if each]


def groupings_of(names: tuple[str, ...], frame: pd.DataFrame) -> list[Grouping]:
    """Each name is a column, an expression, or columns crossed as in "state:year"."""
    parts = ([name] if name in frame else map(str.strip, name.split(":")) for name in names)
    return [Grouping(tuple(filter(None, (variable_of(p, frame) for p in each)))) for each in parts]


def with_weights(target: Target, frame: pd.DataFrame, options: Options) -> Target:
    """The target with its weights and their kind. Those on a proportion become its trials."""
    weights = variable_of(options.weights, frame)
    kind = options.weight_kind or ("sampling" if target.survey_strata else None)
    if target.survey_strata and kind != "sampling":
        raise InputError(f"`strata` belong to a survey, so the weights cannot be {kind} weights.")
    if kind or weights is None or options.weighs_by_precision:
        return replace(target, weights=weights, weight_kind=kind or "precision")
    if options.family.binary and target.trials is None and target.event is None:
        return with_shares(target, weights)
    amounts = learned_values(weights, frame)
    if is_fractional(amounts).any():
        return replace(target, weights=weights, weight_kind="sampling")
    if (amounts > 1).any():
        raise InputError(
            f"The weights {name_of(weights)!r} are whole numbers, which could mean several things. "
            'Use `weight_kind="frequency"` if each row stands for that many observations, '
            '`weight_kind="sampling"` if they are a survey\'s, or `weight_kind="precision"` to '
            "multiply each row's log-likelihood."
        )
    return replace(target, weights=weights)


def with_shares(target: Target, trials: Variable) -> Target:
    successes = parse(f"({source_of(target.variable)}) * ({source_of(trials)})")
    return replace(target, variable=successes, trials=trials)


def is_fractional(numbers: np.ndarray) -> np.ndarray:
    return abs(numbers - np.round(numbers)) > 1e-6


def repeated_rows(weights: Variable, frame: pd.DataFrame, width: int) -> np.ndarray:
    """The position of each row, as often as its frequency weight says."""
    counts = learned_values(weights, frame)
    if (bad := is_fractional(counts) | ~(counts >= 0) | np.isinf(counts)).any():
        cells = pd.Series(counts, frame.index, name=name_of(weights))
        raise cell_error(cells, bad, "but a frequency weight is a whole number, zero or more.")
    what = f"cells ({counts.sum():,.0f} observations by {width:,} columns) for frequency weights"
    advice = 'For a yes or no, give `trials`; otherwise use `weight_kind="precision"`.'
    limits.check(int(counts.sum()) * width, limits.MAX_REPEATED_CELLS, what, advice)
    return np.repeat(np.arange(len(frame)), np.round(counts).astype(np.intp))
