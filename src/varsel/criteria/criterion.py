"""Criteria by name, and the forms of them that searches use."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from numbers import Real
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from varsel.criteria import formulas as f
from varsel.criteria.baseline import Baseline
from varsel.errors import InputError, unknown


@dataclass(frozen=True)
class Criterion:
    """A function of a model's deviance and rank that, at any one rank, favours a low deviance."""

    name: str
    label: str
    formula: f.Formula = field(compare=False, repr=False)
    sign: int = 1
    """−1 where higher is better."""
    likelihood: bool = False
    """Whether it is −2 log-likelihood plus a penalty."""
    penalises: bool = True
    """Whether a term can make it worse. If not, the full model always wins."""

    def value(self, deviance: ArrayLike, rank: ArrayLike, baseline: Baseline) -> np.ndarray:
        """The criterion as it is printed. `rank` counts the intercept; arrays broadcast."""
        return self.formula(np.asarray(deviance, float), np.asarray(rank), baseline)[()]

    def loss(self, deviance: ArrayLike, rank: ArrayLike, baseline: Baseline) -> np.ndarray:
        """The value, signed so that lower is better. It is +∞ where undefined."""
        return self.sign * self.value(deviance, rank, baseline)

    def as_key(self, ranks: ArrayLike, baseline: Baseline) -> tuple[np.ndarray, np.ndarray]:
        """`scale` and `shift` at each rank, such that scale × deviance + shift orders models.

        The scale is infinite where the criterion is undefined. A gamma model's deviance must first
        pass through `straightened`.
        """
        if not self.penalises:
            return np.ones(np.shape(ranks)), np.zeros(np.shape(ranks))
        if self._logarithmic(baseline):
            scale = self.key_of_loss(self.loss(1.0, ranks, baseline), baseline)
            return scale, np.zeros_like(scale)
        null = baseline.null_deviance or 1.0
        at_zero, at_null = self.loss(0.0, ranks, baseline), self.loss(null, ranks, baseline)
        at_zero = np.where(np.isfinite(at_zero), at_zero, self._origin(baseline))
        return (at_null - at_zero) / null, self.key_of_loss(at_zero, baseline)

    def straightened(self, deviance: Any, baseline: Baseline) -> Any:
        """The rising function of the deviance in which keys are linear, as a rule the deviance."""
        if baseline.likelihood != "gamma" or not self.penalises:
            return deviance
        return np.exp((baseline.lack_of_fit(deviance) - baseline.lack_of_fit(1.0)) / baseline.n)

    def deviance_limit(self, straightened: np.ndarray, baseline: Baseline) -> np.ndarray:
        """The inverse of `straightened`. A negative value stays as it is."""
        if baseline.likelihood != "gamma" or not self.penalises:
            return straightened
        found = _largest(partial(self.straightened, baseline=baseline), straightened)
        return np.where(straightened < 0, straightened, found)

    def loss_of_key(self, key: ArrayLike, baseline: Baseline) -> np.ndarray:
        key = np.asarray(key)
        with np.errstate(divide="ignore", over="ignore"):
            if not self.penalises:
                return self.loss(np.maximum(key, 0), 0, baseline)
            if self._logarithmic(baseline):
                key = baseline.n * np.log(np.maximum(key, 0))
        return key + self._origin(baseline)

    def key_of_loss(self, loss: ArrayLike, baseline: Baseline) -> np.ndarray:
        if not self.penalises:
            return _largest(partial(self.loss_of_key, baseline=baseline), np.asarray(loss))
        excess = np.asarray(loss) - self._origin(baseline)
        with np.errstate(over="ignore"):
            return np.exp(excess / baseline.n) if self._logarithmic(baseline) else excess

    def _logarithmic(self, baseline: Baseline) -> bool:
        """Whether the loss is linear in the log of the deviance, and not in the deviance."""
        return self.likelihood and baseline.likelihood != "scaled" and baseline.convention != "islr"

    def _origin(self, baseline: Baseline) -> float:
        """The loss from which keys are measured, so that they keep a small deviance's digits."""
        deviance = 1.0 if self._logarithmic(baseline) else 0.0
        origin = float(self.loss(deviance, int(baseline.intercept), baseline))
        return origin if math.isfinite(origin) else 0.0


def _largest(rising: Callable[[np.ndarray], np.ndarray], limits: np.ndarray) -> np.ndarray:
    """The largest arguments at which a function is within these limits, one bit at a time."""
    bits = np.zeros(limits.shape, np.int64)  # positive floats order as their bits do
    with np.errstate(all="ignore"):
        for place in reversed(range(63)):
            trial = bits + (1 << place)
            bits = np.where(rising(trial.view(float)) <= limits, trial, bits)
    return bits.view(float)


def _generalised(baseline: Baseline) -> bool:
    return not baseline.gaussian


def _any(baseline: Baseline) -> bool:
    return True


_gaussian, _discrete, _counts = map(attrgetter, ("gaussian", "discrete", "counts"))

# Every criterion, in the order of a table's columns, and the families for which it has a meaning.
_CATALOGUE: list[tuple[Criterion, Callable[[Baseline], bool]]] = [
    (Criterion("rss", "RSS", f.deviance, penalises=False), _gaussian),
    (Criterion("deviance", "deviance", f.deviance, penalises=False), _generalised),
    (Criterion("mse", "MSE", f.mse), _gaussian),
    (Criterion("r2", "R²", f.r2, sign=-1, penalises=False), _gaussian),
    (Criterion("adj_r2", "adjusted R²", f.adj_r2, sign=-1), _gaussian),
    (Criterion("cp", "Cp", f.cp), _gaussian),
    (Criterion("cp_james", "Cp (James et al.)", f.cp_james), _gaussian),
    (Criterion("cp_frees", "Cp (Frees)", f.cp_frees), _gaussian),
    (Criterion("loglik", "log-likelihood", f.loglik, sign=-1, penalises=False), _any),
    (Criterion("aic", "AIC", f.aic, likelihood=True), _any),
    (Criterion("aicc", "AICc", f.aicc, likelihood=True), _any),
    (Criterion("bic", "BIC", f.bic, likelihood=True), _any),
    (Criterion("hqc", "HQC", f.hqc, likelihood=True), _any),
    (Criterion("ebic", "extended BIC (EBIC)", f.ebic, likelihood=True), _any),
    (Criterion("qaic", "quasi-AIC", f.qaic, likelihood=True), _counts),
    (Criterion("qaicc", "quasi-AICc", f.qaicc, likelihood=True), _counts),
    (Criterion("qbic", "quasi-BIC", f.qbic, likelihood=True), _counts),
    (Criterion("qebic", "extended quasi-BIC", f.qebic, likelihood=True), _counts),
    (Criterion("mcfadden", "McFadden's R²", f.mcfadden, sign=-1, penalises=False), _discrete),
    (Criterion("adj_mcfadden", "adjusted McFadden's R²", f.adj_mcfadden, sign=-1), _discrete),
    (Criterion("cox_snell", "Cox-Snell R²", f.cox_snell, sign=-1, penalises=False), _generalised),
    (Criterion("nagelkerke", "Nagelkerke's R²", f.nagelkerke, sign=-1, penalises=False), _discrete),
]
_BY_NAME = {criterion.name: (criterion, applies) for criterion, applies in _CATALOGUE}

LABELS = {criterion.name: criterion.label for criterion, _ in _CATALOGUE}


def all_criteria(deviance: ArrayLike, rank: ArrayLike, baseline: Baseline) -> dict[str, np.ndarray]:
    """Every criterion that has a meaning for the family. One that lacks a variance is NaN."""
    return {
        criterion.name: criterion.value(deviance, rank, baseline)
        for criterion, applies in _CATALOGUE
        if applies(baseline)
    }


def resolve(criterion: str | float | Criterion | None, baseline: Baseline) -> Criterion:
    """The criterion that a user's name or penalty stands for, if this problem can use it."""
    if criterion is None:
        criterion = "q" * baseline.quasi + ("ebic" if baseline.crowded else "bic")
    if isinstance(criterion, str):
        criterion = _named(criterion, baseline)
    elif not isinstance(criterion, Criterion):
        criterion = _penalty(criterion)
    if baseline.basis and not criterion.label.startswith(baseline.basis):
        criterion = replace(
            criterion, label=f"{baseline.basis} {criterion.label.removeprefix('a ')}"
        )
    if baseline.variance is None and math.isnan(criterion.value(1.0, 0, baseline)):
        raise InputError(
            f"{criterion.label} needs the full model's variance, and {baseline.n} rows are too few "
            f"for its {baseline.columns} columns. Give `variance`, or use another criterion."
        )
    return criterion


def cautions(criterion: Criterion, baseline: Baseline) -> list[str]:
    """Why a criterion that the user named may keep noise on this data."""
    usual, reasons = resolve(None, baseline), []
    if not criterion.penalises or criterion == usual:
        return []
    if baseline.crowded and not criterion.name.endswith("ebic"):
        reasons.append(f"{baseline.n:,} rows are few for {baseline.columns:,} candidate columns")
    if baseline.quasi and not criterion.name.startswith("q"):
        reasons.append("the counts are overdispersed")
    if not reasons:
        return []
    return [
        f"Since {' and '.join(reasons)}, {criterion.label} is likely to keep noise. The default, "
        f"{usual.label}, allows for that."
    ]


def _named(text: str, baseline: Baseline) -> Criterion:
    name = text.strip().casefold().replace("-", "_").replace(" ", "_").replace("²", "2")
    usable = [criterion.name for criterion, applies in _CATALOGUE if applies(baseline)]
    if name in usable:
        return _BY_NAME[name][0]
    if name in _BY_NAME:
        raise InputError(
            f"The criterion {name!r} has no meaning for the {baseline.family} family. "
            f"Choose from: {', '.join(usable)}."
        )
    if name in ("tjur", "pearson"):
        raise InputError(
            f"Fits report {name!r}, but no search can rank by it, since it does not follow the "
            f"deviance. Choose from: {', '.join(usable)}."
        )
    try:
        penalty = float(text)
    except ValueError:
        raise unknown("criterion", text, usable) from None
    return _penalty(penalty)


def _penalty(penalty: object) -> Criterion:
    if (
        isinstance(penalty, bool)
        or not isinstance(penalty, Real)
        or not 0 <= float(penalty) < math.inf
    ):
        raise InputError(
            f"`criterion` must be a name, or a penalty per parameter of 0 or more, not {penalty!r}."
        )
    amount = float(penalty)
    label = f"a penalty of {amount:g} per parameter"
    formula = partial(f.penalised, penalty=amount)
    return Criterion("gic", label, formula, likelihood=True, penalises=amount > 0)
