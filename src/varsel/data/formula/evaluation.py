"""The values of a formula's expressions on the rows of a frame."""

import inspect
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from varsel.data.formula.functions import FUNCTIONS, LEARNERS, State, learners_of, unwrapped
from varsel.data.formula.syntax import Call, Expression, Text, Variable, columns_of, name_of
from varsel.data.frames import factorize, is_missing, label, numbers, row_name
from varsel.errors import InputError

Learned = Mapping[Call, State]


def values(variable: Variable, frame: pd.DataFrame, learned: Learned) -> np.ndarray:
    """A column of numbers, or several for a basis: finite, or NaN for want of an input."""
    with np.errstate(all="ignore"):
        result = np.asarray(_evaluate(variable, frame, learned), np.float64)
    if result.shape[:1] != (len(frame),):
        raise InputError(f"{name_of(variable)} does not give one value for each row.")
    inputs = columns_of(variable)
    missing = np.logical_or.reduce([is_missing(frame[column]) for column in inputs])
    unknown = ~np.isfinite(result if result.ndim == 1 else result.sum(axis=1))
    if (undefined := unknown & ~missing).any():
        row = int(np.argmax(undefined))
        cells = " and ".join(f"{name!r} is {label(frame[name].iloc[row])}" for name in inputs)
        raise InputError(
            f"{name_of(variable)} has no finite value in {row_name(frame.index, row)}, where "
            f"{cells}. Correct the cell or change the transform."
        )
    return np.where(unknown, np.nan, result.T).T if unknown.any() else result


def learned_values(variable: Variable, frame: pd.DataFrame) -> np.ndarray:
    """The values of a variable whose transforms learn from this very frame."""
    return values(variable, frame, learn(learners_of(variable), frame))


def categories(variable: Variable, frame: pd.DataFrame, learned: Learned) -> pd.Series:
    """The cells whose distinct values are a factor's levels."""
    inner = unwrapped(variable)
    if isinstance(inner, str):
        return frame[inner]
    result = values(inner, frame, learned)
    if result.ndim > 1:
        raise InputError(f"{inner.source} has several columns, so it cannot be a factor.")
    return pd.Series(result, frame.index, name=inner.source)


def reference_level(variable: Variable) -> str | None:
    """The level that relevel(g, ref="a") or C(g, Treatment("a")) asks for."""
    if isinstance(variable, str):
        return None
    named = [value for name, value in variable.options if name in ("ref", "reference")]
    given = [*variable.arguments[1:], *named]
    if len(named) == len(variable.options):
        match given:
            case []:
                return None
            case [Call("Treatment", (level,), ())] | [Call("Treatment", (), ((_, level),))]:
                given = [level]
        match given:
            case [Text(text)] | [float(text)]:
                return label(text)
    raise InputError(f'{variable.source} takes only a reference level, as in relevel(g, ref="a").')


def learn(calls: Iterable[Call], frame: pd.DataFrame) -> dict[Call, State]:
    """The knots, means and so on of these calls, from every row that has a value, as in R."""
    learned: dict[Call, State] = {}
    for call in calls:
        if not call.arguments or not isinstance(call.arguments[0], str | Call):
            raise InputError(f"{call.source} needs a column as its first argument.")
        x = values(call.arguments[0], frame, learned)
        if x.ndim > 1 or np.isnan(x).all():
            raise InputError(f"{call.source} needs one column that has values.")
        arguments = [_constant(argument, call) for argument in call.arguments[1:]]
        options = {name: _constant(value, call) for name, value in call.options}
        try:
            state = LEARNERS[call.function].learn(x[~np.isnan(x)], *arguments, **options)
        except TypeError as error:
            _, *known = inspect.signature(LEARNERS[call.function].learn).parameters
            takes = " and then ".join(filter(None, ["one column", ", ".join(known)]))
            raise InputError(f"Cannot compute {call.source}: it takes {takes}.") from error
        except ValueError as error:
            raise InputError(f"Cannot compute {call.source}: {error}.") from error
        learned[call] = [float(number) for number in state]
    return learned


def _constant(expression: Expression, call: Call) -> Any:
    if columns_of(expression):
        raise InputError(f"{call.source} takes one column, and then only numbers.")
    return _evaluate(expression, pd.DataFrame(), {})


def _evaluate(expression: Expression, frame: pd.DataFrame, learned: Learned) -> Any:
    def inner(part: Expression) -> Any:
        return _evaluate(part, frame, learned)

    match expression:
        case str():
            return numbers(frame[expression])
        case float():
            return expression
        case Text(text):
            raise InputError(f"The text {text!r} stands where a number or a column is needed.")
        case Call("==" | "!=" as sign, (str(name), Text(text)) | (Text(text), str(name))):
            return abs(_is_among(frame[name], [text]) - (sign == "!="))
        case Call("%in%", (str(name), Call("c", texts))) if all(type(t) is Text for t in texts):
            return _is_among(frame[name], [t.value for t in texts if isinstance(t, Text)])
        case Call("log", (x,), (("base", base),)):
            return inner(Call("log", (x, base)))
    try:
        if expression.function == "c" and not columns_of(expression):
            return np.hstack([inner(part) for part in expression.arguments])
        if expression.function in LEARNERS:
            x = inner(expression.arguments[0])
            return LEARNERS[expression.function].apply(x, learned[expression])
        function = FUNCTIONS[expression.function, len(expression.arguments)]
        if expression.options:
            raise ValueError("it has no options")
        return np.asarray(function.compute(*map(inner, expression.arguments)), np.float64)
    except InputError:
        raise
    except (LookupError, ValueError) as error:
        complaint = "it does not take these arguments here"
        raise InputError(f"Cannot compute {expression.source}: {complaint}.") from error


def _is_among(column: pd.Series, wanted: list[str]) -> np.ndarray:
    codes, levels = factorize(column)
    return np.array([float(level in wanted) for level in levels] + [np.nan])[codes]
