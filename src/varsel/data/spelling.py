"""A model as a formula that statsmodels accepts, with NumPy imported as np."""

import ast
import keyword
import re

from varsel.data.coding import Coding, Target
from varsel.data.formula.functions import FACTORS, FUNCTIONS, STATISTICS
from varsel.data.formula.syntax import Call, Expression, Text, Variable, shifts_among

_RESERVED = {"np", "C", "I", "Q", "Treatment", "bs", "cr", "Intercept"}
_LITERAL = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?|True|False")


def statsmodels_formula(target: Target, coding: Coding) -> str:
    products = [product for term in coding.terms.values() for product in term]
    right = [":".join(_variable(each, coding) for each in product) for product in products]
    if not coding.intercept:
        right.insert(0, "0")
    return f"{_response(target, coding)} ~ {' + '.join(right) or '1'}"


def _response(target: Target, coding: Coding) -> str:
    if target.status is not None:
        return target.name
    sides = [y := _python(target.variable, coding)]
    if target.event is not None:
        sides = [f"(1 * ({y} == {_level(target.event)}))"]
    if target.trials is not None:
        sides.append(f"({_python(target.trials, coding)} - {y})")
    if target.lead:
        sides = [f"({side}.shift(-{target.lead}))" for side in sides]
    return " + ".join(map(_protected, sides))


def _variable(variable: Variable, coding: Coding) -> str:
    code = _python(variable, coding)
    if variable not in coding.levels:
        return _protected(code)
    levels = coding.levels[variable]
    are_codes = all(map(_LITERAL.fullmatch, levels))
    if levels[0] != (min(levels, key=ast.literal_eval) if are_codes else min(levels)):
        return f"C({code}, Treatment({_level(levels[0])}))"
    return f"C({code})" if are_codes else code


def _protected(code: str) -> str:
    """Arithmetic is always in brackets, which I() keeps from being read as a formula."""
    return f"I{code}" if code.startswith("(") else code


def _level(level: str) -> str:
    return level if _LITERAL.fullmatch(level) else repr(level)


def _python(expression: Expression, coding: Coding) -> str:
    match expression:
        case str(name) if call := shifts_among([name]).get(name):
            inner, steps = (_python(each, coding) for each in call.arguments)
            return f"({inner}.{'shift' if call.function == 'lag' else 'diff'}({steps}))"
        case str(name):
            is_safe = name.isascii() and name.isidentifier() and not keyword.iskeyword(name)
            return name if is_safe and name not in _RESERVED else f"Q({name!r})"
        case float(number):
            return repr(number).removesuffix(".0")
        case Text(text):
            return repr(text)
        case Call("^", (x, float(power))) if power > 2:
            return f"({_python(x, coding)} ** {power})"  # whole numbers would overflow
        case Call("log", (x,), (("base", base),)):
            return _python(Call("log", (x, base)), coding)
    arguments = [_python(argument, coding) for argument in expression.arguments]
    if expression in coding.learned:
        return _learned(expression.function, arguments[0], coding.learned[expression])
    if expression.function in FACTORS:
        return arguments[0]
    if expression.function in ("c", "Treatment"):
        return f"[{', '.join(arguments)}]"
    return FUNCTIONS[expression.function, len(arguments)].python.format(*arguments)


def _learned(function: str, x: str, state: list[float]) -> str:
    """poly and ns span the same columns as ours, but in another basis."""
    if function in STATISTICS:
        return f"({state[0]!r})"
    if function in ("scale", "center"):
        return f"(({x} - {state[0]!r}) / {state[1]!r})"
    if function == "poly":
        degree = int(state[0]) if len(state) == 1 else len(state) // 2
        base = f"1.0 * {x}" if len(state) == 1 else f"({x} - {state[1]!r}) / {state[2]!r}"
        return f"np.vander({base}, {degree + 1}, True)[:, 1:]"
    lower, *knots, upper = state[1:] if function == "bs" else state
    place = f"knots={knots!r}, lower_bound={lower!r}, upper_bound={upper!r}"
    if function == "bs" or not knots:
        return f"bs({x}, degree={int(state[0]) if function == 'bs' else 1}, {place})"
    return f"cr({x}, {place}, constraints='center')"
