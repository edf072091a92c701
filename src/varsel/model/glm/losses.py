"""Each family's loss, which is all that fitting and searching need to know of it.

A loss is one row's negative log-likelihood, up to a constant. It must be convex in `eta`.
"""

from collections.abc import Callable
from math import erfc, exp, expm1, inf, log, pi, sqrt
from typing import Any

import numpy as np

from varsel.compiled import inlined, kernel, step
from varsel.compiled.lanes import anywhere, every, where
from varsel.model.glm.family import Generalised

# The rows of a `point`, which holds a linear predictor and what the loss says about it.
ETA, LOSS, SLOPE, CURVATURE, DOWN, UP = range(6)
FIELDS = 6

RowLoss = tuple[float, float, float, float, float]
"""Loss, slope, curvature, and two rates that say how fast the curvature can fade as `eta` falls
and as it rises. Over a move of length d, the slope changes at least as much as it would if the
curvature shrank by exp(-rate * d). The lower bounds on the deviance rest on this."""

_EXP_SERIES = tuple(1 / np.cumprod([1.0, *range(1, 16)]))
_ATANH_SERIES = tuple(2 / np.arange(1.0, 32, 2))


@step
def _polynomial(c: tuple[float, ...], x: float) -> float:
    """Sixteen terms by Estrin's scheme. A loop here would keep its caller off vector registers."""
    x2 = x * x
    x4 = x2 * x2
    low = c[0] + c[1] * x + (c[2] + c[3] * x) * x2
    low += (c[4] + c[5] * x + (c[6] + c[7] * x) * x2) * x4
    high = c[8] + c[9] * x + (c[10] + c[11] * x) * x2
    high += (c[12] + c[13] * x + (c[14] + c[15] * x) * x2) * x4
    return low + high * (x4 * x4)


@step
def clamped_exp(x: float) -> float:
    """exp(x), with x held within ±709. Unlike the C library's, it runs on vector registers."""
    x = min(max(x, -709.0), 709.0)  # the power of two is 0 at the low end
    power = np.rint(x * (1 / np.log(2.0)))
    rest = x - power * np.log(2.0)
    value = _polynomial(_EXP_SERIES, rest)
    return value * np.int64((np.int64(power) + 1023) << 52).view(np.float64)


@step
def log1p_of_fraction(x: float) -> float:
    """log(1 + x) for 0 ≤ x ≤ 1, by a series that runs on vector registers."""
    z = x / (2 + x)
    square = max(z, 1e-12) ** 2  # a subnormal would be slow
    return _polynomial(_ATANH_SERIES, square) * z


@inlined
def _logistic(eta: float, successes: float, total: float) -> RowLoss:
    tail = clamped_exp(-abs(eta))
    likely, unlikely = 1 / (1 + tail), tail / (1 + tail)
    p, q = where(eta > 0, likely, unlikely), where(eta > 0, unlikely, likely)
    failures = total - successes
    loss = total * log1p_of_fraction(tail) + max(failures * eta, -successes * eta)
    return loss, failures * p - successes * q, total * p * q, q, p


@step
def _normal_tail(z: float, wanted: bool) -> tuple[float, float]:
    """-log Φ(z) and φ(z)/Φ(z) where they are wanted, by a series where Φ would underflow."""
    if not anywhere(wanted):
        return 0.0, 0.0
    cdf = erfc(-z / sqrt(2)) / 2
    loss, hazard = -log(cdf), exp(-z * z / 2) / (sqrt(2 * pi) * cdf)
    if anywhere(z < -35):
        hazard = where(z < -35, -z - (1 - (2 - (10 - 74 / z**2) / z**2) / z**2) / z, hazard)
        loss = where(z < -35, z * z / 2 + log(sqrt(2 * pi) * hazard), loss)
    return where(wanted, loss, 0.0), where(wanted, hazard, 0.0)


@inlined
def _binomial_logit(eta: float, y: float, theta: float) -> RowLoss:
    return _logistic(eta, y, 1.0)


@step
def _binomial_probit(eta: float, y: float, theta: float) -> RowLoss:
    hit, pull = _normal_tail(eta, y > 0)
    miss, push = _normal_tail(-eta, y < 1)
    down, up = (push - eta) * (y < 1), (pull + eta) * (y > 0)
    pull, push = y * pull, (1 - y) * push
    return y * hit + (1 - y) * miss, push - pull, pull * up + push * down, down, up


@step
def _binomial_cloglog(eta: float, y: float, theta: float) -> RowLoss:
    hazard = exp(min(max(eta, -700.0), 700.0))
    p = -expm1(-hazard)
    log_p = where(eta < -700, eta, log(p))
    pull, up = y * hazard * exp(-hazard) / p, max(hazard / p - 1, 0.0) * (y > 0)
    push = (1 - y) * hazard
    return push - y * log_p, push - pull, push + pull * up, 1.0, up


@step
def _poisson_log(eta: float, y: float, theta: float) -> RowLoss:
    mean = clamped_exp(eta)
    return mean - y * eta, mean - y, mean, 1.0, 0.0


@step
def _gamma_log(eta: float, y: float, theta: float) -> RowLoss:
    ratio = y * clamped_exp(-eta)
    return ratio + eta, 1 - ratio, ratio, 0.0, 1.0


@step
def _gamma_inverse(eta: float, y: float, theta: float) -> RowLoss:
    return where(eta > 0, y * eta - log(eta), inf), y - 1 / eta, 1 / eta**2, 0.0, 2 / eta


@inlined
def _negative_binomial_log(eta: float, y: float, theta: float) -> RowLoss:
    return _logistic(eta - log(theta), y, y + theta)


LOSSES: dict[tuple[str, str], Callable[[float, float, float], RowLoss]] = {
    ("binomial", "logit"): _binomial_logit,
    ("binomial", "probit"): _binomial_probit,
    ("binomial", "cloglog"): _binomial_cloglog,
    ("poisson", "log"): _poisson_log,
    ("gamma", "log"): _gamma_log,
    ("gamma", "inverse"): _gamma_inverse,
    ("negative_binomial", "log"): _negative_binomial_log,
}


def _loops(kind: int) -> Callable[..., None]:
    """The loop of one loss, which hands any other on to the next."""
    row, last = list(LOSSES.values())[kind], kind == len(LOSSES) - 1
    rest: Any = None if last else _loops(kind + 1)

    def loop(wanted: int, theta: float, y: np.ndarray, point: np.ndarray) -> None:
        if not last and wanted != kind:
            rest(wanted, theta, y, point)
            return
        eta, loss, slope, curvature = point[ETA], point[LOSS], point[SLOPE], point[CURVATURE]
        down, up = point[DOWN], point[UP]
        for i in every(len(y)):
            loss[i], slope[i], curvature[i], down[i], up[i] = row(eta[i], y[i], theta)

    loop.__qualname__ += row.__name__  # or cached kernels could mistake one loop for another
    return step(loop)


fill_point = _loops(0)
"""`fill_point(kind, theta, y, point)` completes a point from its linear predictor."""


def kind_of(family: Generalised) -> tuple[int, float]:
    """The `kind` and `theta` that stand for a family in kernels."""
    return list(LOSSES).index((family.name, family.link)), family.theta or 1.0


@kernel
def _fill_point(kind: int, theta: float, y: np.ndarray, point: np.ndarray) -> None:
    fill_point(kind, theta, y, point)


def with_rates(family: Generalised, eta: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The unweighted `RowLoss` of each row."""
    point = np.empty((FIELDS, len(y)))
    point[ETA] = eta
    _fill_point(*kind_of(family), np.array(y, float), point)
    return point[LOSS:]


def evaluate(family: Generalised, eta: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The unweighted loss, slope and curvature of each row."""
    return with_rates(family, eta, y)[:3]


def information(family: Generalised, eta: np.ndarray) -> np.ndarray:
    """Each row's expected curvature. Curvature is linear in y, so that is its value at the mean."""
    return evaluate(family, eta, family.mean(eta))[2]


def least_loss(family: Generalised, y: np.ndarray) -> np.ndarray:
    """Each row's loss under a perfect fit."""
    return evaluate(family, family.linear(y), y)[0]
