"""From a response and the options about it to a target."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from varsel.data.coding import Target
from varsel.data.dates import time_order
from varsel.data.formula.evaluation import categories, learn, values
from varsel.data.formula.functions import check_functions, learners_of, unwrapped
from varsel.data.formula.syntax import (
    Call,
    Variable,
    as_variable,
    columns_of,
    name_of,
    parse,
    source_of,
)
from varsel.data.frames import (
    cell_error,
    check_columns,
    factorize,
    label,
    level_order,
    may_be_text,
    numbers,
)
from varsel.data.kinds import Kind, doubtful_columns, kind_of
from varsel.data.options import PER_ROW, Options
from varsel.data.usage import listing
from varsel.errors import InputError, unknown


def attach_arrays(frame: pd.DataFrame, options: Options) -> tuple[pd.DataFrame, Options]:
    """Turn each option given as a value for each row into a column, and name that instead."""
    for option in PER_ROW:
        given = getattr(options, option)
        if given is not None and not isinstance(given, str):
            frame, name = attach(frame, given, option, f"`{option}`")
            options = replace(options, **{option: name})  # type: ignore[arg-type]
    if (
        options.index is not None
        and options.index not in frame
        and options.index in frame.index.names
    ):
        frame = frame.reset_index(options.index)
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
    if not any(sign in text for sign in "(/*^+"):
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


def target_of(response: Variable, frame: pd.DataFrame, options: Options) -> Target:
    check_variables(frame, [response])
    variable, trials = response, variable_of(options.trials, frame)
    if isinstance(response, Call) and response.function == "cbind":
        if len(response.arguments) != 2 or not options.family.binary or trials is not None:
            raise InputError(
                f"{response.source} is read as cbind(successes, failures), which needs "
                '`family="binomial"` and no `trials`.'
            )
        variable, failures = map(as_variable, response.arguments)
        trials = parse(f"{source_of(variable)} + ({source_of(failures)})")
    elif trials is not None and _holds_shares(response, frame):
        variable = parse(f"({source_of(response)}) * ({source_of(trials)})")
    if options.index is not None:
        check_columns(frame, [options.index])
    elif options.lead:
        _check_time_order(frame)
    if trials is not None and options.event is not None:
        raise InputError("A count of successes out of trials has no `event`.")
    event = None if trials is not None else _event(variable, frame, options)
    weights = variable_of(options.weights, frame)
    return Target(name_of(response), variable, event, trials, weights, options.lead, options.index)


def _holds_shares(response: Variable, frame: pd.DataFrame) -> bool:
    """Whether a response with trials is the share of successes, rather than their count."""
    y = values(response, frame, learn(learners_of(response), frame))
    fractional = abs(y - np.round(y)) > 1e-6
    if fractional.any() and (y > 1).any():
        raise cell_error(
            pd.Series(y, frame.index, name=name_of(response)),
            fractional,
            "but with `trials` the response is a whole count, or else a share from 0 to 1 in "
            "every row. Divide percentages by 100.",
        )
    return bool(fractional.any())


def _check_time_order(frame: pd.DataFrame) -> None:
    """Rows that run backwards in time would explain the past by the future."""
    columns = {repr(name): frame[name] for name in sorted(doubtful_columns(frame))}
    ascending = {}
    for name, column in {**columns, "the frame's index": frame.index.to_series()}.items():
        with suppress(InputError):
            if kind_of(column) is Kind.DATE:
                ascending[name] = (np.diff(time_order(column, distinct=False)) > 0).all()
    if ascending and not any(ascending.values()):
        raise InputError(
            f"`lead` needs the rows in time order, but {next(iter(ascending))} is out of order. "
            "Sort the rows, or name the column of times as the `index`."
        )


def _event(variable: Variable, frame: pd.DataFrame, options: Options) -> str | None:
    """The level that counts as a success, or None for a response that is a number."""
    name, inner = name_of(variable), unwrapped(variable)
    is_text = inner != variable or (
        isinstance(inner, str)
        and may_be_text(frame[inner])
        and kind_of(frame[inner]) not in (Kind.NUMBER, Kind.EMPTY)
    )
    if not is_text and not options.family.binary:
        return None
    column = categories(variable, frame, learn(learners_of(variable), frame))
    levels = ordered_levels(set(factorize(column)[1]), declared_levels(column))
    if not options.family.binary:
        advice = 'Use `family="binomial"`' + ("" if len(levels) == 2 else " and name the `event`")
        raise InputError(f"The response {name!r} is not a number ({listing(levels)}). {advice}.")
    if options.event is not None:
        if label(options.event) not in levels:
            raise unknown(f"level of {name!r}:", label(options.event), levels)
        return label(options.event)
    is_number = not is_text and levels not in (["0", "1"], ["False", "True"])
    if is_number and (len(levels) != 2 or not options.family.outside(numbers(column))[0].any()):
        return None
    if len(levels) > 2:
        raise InputError(
            f"The response {name!r} has {len(levels):,} levels ({listing(levels)}), not two. "
            "Correct them, or name one as the `event` to set it against all the others."
        )
    return levels[-1] if levels else None


def declared_levels(column: pd.Series) -> tuple[str, ...]:
    is_declared = isinstance(column.dtype, pd.CategoricalDtype)
    return tuple(map(label, column.dtype.categories)) if is_declared else ()


def ordered_levels(seen: set[str] | frozenset[str], declared: tuple[str, ...]) -> list[str]:
    """The levels that were seen: the declared ones in their order, then the rest sorted."""
    first = [level for level in dict.fromkeys(declared) if level in seen]
    return first + sorted(seen.difference(first), key=level_order)
