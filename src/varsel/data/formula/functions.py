"""All that a formula may compute. A name that is not listed here is refused."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from varsel.data import limits
from varsel.data.formula.syntax import RANDOM_EFFECTS, Call, Expression, Variable, parts_of
from varsel.errors import InputError, unknown

State = list[float]
"""What a transform has learned from the data, such as its knots."""


class Function(NamedTuple):
    compute: Callable[..., Any]
    python: str
    """How statsmodels spells it, with the arguments as {0}, {1}."""


class Learner(NamedTuple):
    """A transform that depends on the data, as R defines it."""

    learn: Callable[..., State]
    apply: Callable[[np.ndarray, State], np.ndarray]


def learn_scale(x: np.ndarray, center: float = 1, scale: float = 1) -> State:
    mean = x.mean() if _flag(center) else 0.0
    spread = np.sqrt(np.sum((x - mean) ** 2) / (len(x) - 1)) if _flag(scale) else 1.0
    return [mean, spread if spread > 0 else 1.0]


def scale(x: np.ndarray, state: State) -> np.ndarray:
    return (x - state[0]) / state[1]


def learn_poly(x: np.ndarray, degree: float = 1, raw: float = 0) -> State:
    """The three-term recurrence of orthonormal polynomials: n, then (shift, norm) by degree."""
    degree = _count(degree, "degree")
    if _flag(raw):
        return [degree]
    if len(np.unique(x)) <= degree:
        raise ValueError(f"it needs more than {degree} distinct values")
    state: State = [len(x)]
    previous, current, norm = np.zeros(len(x)), np.full(len(x), len(x) ** -0.5), 0.0
    for _ in range(degree):
        shift = x[0] + (x - x[0]) @ current**2
        following = (x - shift) * current - norm * previous
        norm = float(np.linalg.norm(following))
        previous, current = current, following / norm
        state += [shift, norm]
    return state


def poly(x: np.ndarray, state: State) -> np.ndarray:
    if len(state) == 1:
        return x[:, None] ** np.arange(1, _count(state[0], "degree") + 1)
    columns, last_norm = [np.zeros(len(x)), np.full(len(x), 1 / math.sqrt(state[0]))], 0.0
    _count(len(state) // 2, "degree")
    for shift, norm in zip(state[1::2], state[2::2], strict=True):
        columns.append(((x - shift) * columns[-1] - last_norm * columns[-2]) / norm)
        last_norm = norm
    return np.column_stack(columns[2:])


def learn_bs(
    x: np.ndarray, df: float | None = None, knots: Sequence[float] = (), degree: float = 3
) -> State:
    """The degree, then the knots with the two boundaries."""
    degree = _count(degree, "degree")
    return [degree, *_knots(x, df, degree, knots)]


def bs(x: np.ndarray, state: State) -> np.ndarray:
    return _b_splines(x, _count(state[0], "degree"), state[1:])[:, 1:]


def learn_ns(x: np.ndarray, df: float | None = None, knots: Sequence[float] = ()) -> State:
    return _knots(x, df, 1, knots)


def learn_rcs(x: np.ndarray, parms: Any = 5) -> State:
    """A natural spline with the knots of Harrell's rms: so many, or these."""
    knots = np.ravel(parms)
    if len(knots) == 1:
        if (count := _count(knots[0], "the number of knots")) < 3:
            raise ValueError("it needs 3 knots or more")
        tail = 0.1 if count == 3 else 0.05 if count < 7 else 0.025
        knots = np.quantile(x, np.linspace(tail, 1 - tail, count))
        if 10 <= len(x) < 100:
            knots[[0, -1]] = np.sort(x)[[4, -5]]
    if len(knots := np.unique(knots)) < 2:
        raise ValueError("nearly all its values are the same")
    return list(knots)


def ns(x: np.ndarray, knots: State) -> np.ndarray:
    """Cubic splines that are straight lines beyond the boundaries."""
    ends = np.array([knots[0], knots[-1]])
    inside = np.clip(x, *ends)
    basis = _b_splines(inside, 3, knots) + (x - inside)[:, None] * _b_splines(inside, 3, knots, 1)
    curvature = _b_splines(ends, 3, knots, 2)[:, 1:]
    return basis[:, 1:] @ np.linalg.qr(curvature.T, mode="complete").Q[:, 2:]


def _knots(x: np.ndarray, df: float | None, fewest: int, knots: Sequence[float]) -> State:
    inner = np.sort(np.ravel(knots))
    if df is not None and not inner.size:
        if _count(df, "df") < fewest:
            raise ValueError(f"df must be at least {fewest}")
        inner = np.quantile(x, np.linspace(0, 1, int(df) - fewest + 2)[1:-1])
        # Where many values tie at an end, so do quantiles, and a knot there adds nothing.
        inner = inner[(inner > x.min()) & (inner < x.max())]
    if x.min() == x.max() or ((inner <= x.min()) | (inner >= x.max())).any():
        raise ValueError("its knots must lie inside the range of the values, so use fewer")
    return [x.min(), *inner, x.max()]


def _b_splines(x: np.ndarray, degree: int, knots: State, derivative: int = 0) -> np.ndarray:
    from scipy.interpolate import BSpline

    padded = np.r_[[knots[0]] * degree, knots, [knots[-1]] * degree]
    width = _count(len(padded) - degree - 2, "df") + 1
    return BSpline(padded, np.eye(width), degree)(x, derivative)


def _count(value: float, name: str) -> int:
    if np.ndim(value) or not 1 <= value <= limits.MAX_BASIS or value != int(value):
        raise ValueError(f"{name} must be a whole number from 1 to {limits.MAX_BASIS}")
    return int(value)


def _flag(value: float) -> bool:
    if value not in (0, 1):
        raise ValueError("its switches are TRUE or FALSE")
    return bool(value)


def _numpy(name: str, arguments: int = 1) -> Function:
    places = ", ".join(f"{{{place}}}" for place in range(arguments))
    return Function(getattr(np, name), f"np.{name}({places})")


def _test(compare: Callable[..., Any]) -> Callable[..., np.ndarray]:
    return lambda a, b: np.where(np.isnan(a) | np.isnan(b), np.nan, compare(a, b))


def _ifelse(test: np.ndarray, yes: Any, no: Any) -> np.ndarray:
    return np.where(np.isnan(test), np.nan, np.where(test, yes, no))


def _or(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.where((abs(a) > 0) | (abs(b) > 0), 1, _test(np.logical_or)(a, b))


def _and(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.where((a == 0) | (b == 0), 0, _test(np.logical_and)(a, b))


def _statistic(compute: Callable[[np.ndarray], Any]) -> Learner:
    return Learner(lambda x: [compute(x)], lambda x, state: np.full(len(x), state[0]))


_SAME = ["log", "log2", "log10", "log1p", "exp", "expm1", "sqrt", "abs", "sign", "floor", "round"]
_SAME += ["sin", "cos", "tan", "tanh"]
_COMPARISONS = {
    "<": np.less,
    ">": np.greater,
    "<=": np.less_equal,
    ">=": np.greater_equal,
    "==": np.equal,
    "!=": np.not_equal,
}

FUNCTIONS: dict[tuple[str, int], Function] = {
    **{(name, 1): _numpy(name) for name in _SAME},
    **{(name, 1): Function(np.positive, "{0}") for name in ("I", "offset", "+", "(")},
    **{(s, 2): Function(_test(f), f"(1 * ({{0}} {s} {{1}}))") for s, f in _COMPARISONS.items()},
    ("ceiling", 1): _numpy("ceil"),
    ("asin", 1): _numpy("arcsin"),
    ("atan", 1): _numpy("arctan"),
    ("asinh", 1): _numpy("arcsinh"),
    ("pmin", 2): _numpy("minimum", 2),
    ("pmax", 2): _numpy("maximum", 2),
    ("ifelse", 3): Function(_ifelse, "np.where({0}, {1}, {2})"),
    ("log", 2): Function(lambda x, base: np.log(x) / np.log(base), "(np.log({0}) / np.log({1}))"),
    ("-", 1): Function(np.negative, "(-1.0 * {0})"),
    ("+", 2): Function(np.add, "({0} + {1})"),
    ("-", 2): Function(np.subtract, "({0} - {1})"),
    ("*", 2): Function(np.multiply, "({0} * {1})"),
    ("/", 2): Function(np.divide, "({0} / {1})"),
    ("^", 2): Function(np.power, "({0} ** {1})"),
    ("%%", 2): Function(np.mod, "({0} % {1})"),
    ("!", 1): Function(lambda x: _ifelse(x, 0, 1), "(1 * np.logical_not({0}))"),
    ("&", 2): Function(_and, "(1 * np.logical_and({0}, {1}))"),
    ("|", 2): Function(_or, "(1 * np.logical_or({0}, {1}))"),
    ("%in%", 2): Function(lambda x, c: _ifelse(x - x, 0, np.isin(x, c)), "(1 * np.isin({0}, {1}))"),
}
"""By name and number of arguments. NaN is unknown, and logic has three values, as in R."""

STATISTICS = {
    "mean": _statistic(np.mean),
    "median": _statistic(np.median),
    "sd": _statistic(lambda x: np.std(x, ddof=1)),
    "min": _statistic(np.min),
    "max": _statistic(np.max),
}

LEARNERS = {
    **STATISTICS,
    "scale": Learner(learn_scale, scale),
    "center": Learner(lambda x: learn_scale(x, scale=0), scale),
    "poly": Learner(learn_poly, poly),
    "bs": Learner(learn_bs, bs),
    "ns": Learner(learn_ns, ns),
    "rcs": Learner(learn_rcs, ns),
}

FACTORS = ("factor", "relevel")
_KNOWN = {name for name, _ in FUNCTIONS} | {*LEARNERS, *FACTORS, "c", "cbind", "Surv", "Treatment"}
_SMOOTH = "Penalised smooths are not supported. Use a spline of fixed size, such as ns(x, 4)."
_LACKED = {
    **dict.fromkeys(["s", "te", "ti", "lo", "pspline", "cr", "cc"], _SMOOTH),
    **dict.fromkeys(["frailty", "Error"], RANDOM_EFFECTS),
    **dict.fromkeys(["strata", "cluster"], "It can only be added to a formula, with +."),
    **dict.fromkeys(["cut", "cut2"], "Make the bands a column first, or use a spline: ns(x, 4)."),
    **dict.fromkeys(["lead", "shift"], "Use lag(x, 1), or `lead` to explain a later response."),
    **dict.fromkeys(["ordered", "as.ordered"], 'Use factor(x), or `family="ordinal"`.'),
    "tt": "Split each row at several times, and use Surv(start, stop, status).",
    "interaction": "Write a:b.",
    "is.na": "Missing cells are handled by `incomplete`. For a flag, make it a column first.",
    "as.numeric": "A column of numbers needs no conversion; I(x) keeps a postcode a number.",
}
"""What other programs' formulas have, with the way round it."""
BASES = ("poly", "bs", "ns", "rcs")


def check_functions(expression: Expression) -> None:
    for part in parts_of(expression):
        if isinstance(part, Call) and part.function in _LACKED:
            raise InputError(f"A formula cannot use {part.source} here. {_LACKED[part.function]}")
        if isinstance(part, Call) and part.function not in _KNOWN:
            raise unknown("function", part.function, sorted(filter(str.isidentifier, _KNOWN)))


def forgives_gaps(variable: Variable) -> bool:
    """Whether it may have a value where an input has none, as `a > 0 | b > 0` does."""
    parts = parts_of(variable)
    return any(isinstance(part, Call) and part.function in ("|", "&", "ifelse") for part in parts)


def unwrapped(variable: Variable) -> Variable:
    """The x of factor(x) and relevel(factor(x), "a")."""
    while isinstance(variable, Call) and variable.function in FACTORS:
        inner = variable.arguments[0] if variable.arguments else None
        if not isinstance(inner, str | Call):
            raise InputError(f"{variable.source} needs a column as its first argument.")
        variable = inner
    return variable


def learners_of(*expressions: Expression) -> list[Call]:
    """The calls that learn from the data, inner ones first."""
    calls = (each for each in expressions if isinstance(each, Call))
    parts = (part for each in calls for part in reversed(parts_of(each)))
    return [part for part in parts if isinstance(part, Call) and part.function in LEARNERS]
