"""The formulas. Each takes deviances, ranks that count the intercept, and the baseline."""

import math
from collections.abc import Callable

import numpy as np
import scipy

from varsel.criteria.baseline import Baseline

Array = np.ndarray
Formula = Callable[[Array, Array, Baseline], Array]

# Sums of squares


def deviance(deviance: Array, rank: Array, base: Baseline) -> Array:
    """A statistic that stands in for the deviance is shown without the constant added to it."""
    return deviance - 2 * base.loglik_constant * bool(base.basis) + 0 * rank


def mse(rss: Array, rank: Array, base: Baseline) -> Array:
    df = base.residual_df(rank)
    return np.where(df > 0, rss / np.maximum(df, 1), np.inf)


def r2(rss: Array, rank: Array, base: Baseline) -> Array:
    return _explained(deviance(rss, rank, base) / base.null_deviance)


def adj_r2(rss: Array, rank: Array, base: Baseline) -> Array:
    return _explained(mse(rss, rank, base) * base.residual_df(base.intercept) / base.null_deviance)


def _explained(share_left: Array) -> Array:
    """This is exactly zero for the empty model, however its RSS was rounded."""
    return np.where(abs(1 - share_left) < 1e-14, 0.0, 1 - share_left)


def cp(rss: Array, rank: Array, base: Baseline) -> Array:
    return rss / _variance(base) - base.n + 2 * base.parameters(rank)


def cp_frees(rss: Array, rank: Array, base: Baseline) -> Array:
    return cp(rss, rank - base.intercept, base)


def cp_james(rss: Array, rank: Array, base: Baseline) -> Array:
    return (rss + 2 * base.parameters(rank - base.intercept) * _variance(base)) / base.n


def _variance(base: Baseline) -> float:
    return math.nan if base.variance is None else base.variance


# Likelihood


def loglik(deviance: Array, rank: Array, base: Baseline) -> Array:
    return base.loglik_constant - base.lack_of_fit(deviance) / 2 + 0 * rank


def penalised(deviance: Array, rank: Array, base: Baseline, penalty: float) -> Array:
    """The lack of fit plus `penalty` for each parameter, as the convention writes them."""
    p, convention = base.parameters(rank), base.convention
    if convention == "islr":
        value = (deviance / _variance(base) + penalty * (p - base.intercept)) / base.n
    elif convention in ("step", "sas") and base.gaussian:
        value = base.n * np.log(deviance / base.n) + penalty * p
    else:
        value = -2 * loglik(deviance, rank, base) + penalty * p
        if convention == "r":
            value += penalty * base.nuisance
        elif convention == "step" and base.likelihood == "gamma":
            value += 2  # R's `step` charges this for the dispersion, whatever the penalty
    return value if base.likelihood == "scaled" else np.where(p < base.n, value, np.inf)


def aic(deviance: Array, rank: Array, base: Baseline) -> Array:
    return penalised(deviance, rank, base, 2) + (base.n + 2) * (base.convention == "sas")


def aicc(deviance: Array, rank: Array, base: Baseline) -> Array:
    correction = _small_sample(base.parameters(rank) + base.nuisance, base)
    return aic(deviance, rank, base) + correction * _unit(base)


def _small_sample(counted: Array, base: Baseline) -> Array:
    spare = base.size - counted - 1
    return np.where(spare > 0, 2 * counted * (counted + 1) / np.maximum(spare, 1e-9), np.inf)


def bic(deviance: Array, rank: Array, base: Baseline) -> Array:
    return penalised(deviance, rank, base, math.log(base.size))


def hqc(deviance: Array, rank: Array, base: Baseline) -> Array:
    return penalised(deviance, rank, base, 2 * math.log(max(math.log(base.size), 1)))


def ebic(deviance: Array, rank: Array, base: Baseline) -> Array:
    return bic(deviance, rank, base) + _multiplicity(rank, base) * _unit(base)


def _multiplicity(rank: Array, base: Baseline) -> Array:
    """Twice the log of the number of models of this size, which is held at its peak.

    Where each model has its own dispersion, that is not enough near saturation, since the best of
    many models fits noise almost perfectly. There it is raised to what noise can gain.
    """
    k = np.clip(rank - base.intercept, 0, base.columns)
    log_models = _log_choose(base.columns, np.minimum(k, base.columns // 2))
    if base.likelihood == "scaled" or not base.crowded:
        return 2 * log_models
    return np.maximum(2 * log_models, _gain_of_noise(k, log_models, base) - k * math.log(base.n))


def _gain_of_noise(k: Array, log_models: Array, base: Baseline) -> Array:
    """A fall in n ln RSS that, with probability 1 − 1/k², no k columns of noise reach.

    For each model RSS/TSS is Beta(a, b), and P(RSS/TSS ≤ x) ≤ x^a C(a + b − 1, a) if b ≥ 1.
    """
    a, b = np.maximum(base.residual_df(base.intercept + k), 1) / 2, np.maximum(k, 1) / 2
    gain = base.n / a * (log_models + _log_choose(a + b - 1, a) + 2 * np.log(2 * b))
    return np.where(k > 1, gain, 0)


def _unit(base: Baseline) -> float:
    return 1 / base.n if base.convention == "islr" else 1


def _log_choose(total: Array | int, chosen: Array) -> Array:
    gammaln = scipy.special.gammaln
    return gammaln(total + 1) - gammaln(chosen + 1) - gammaln(total - chosen + 1)


# Quasi-likelihood, in which ĉ is one more parameter and is never taken below 1


def _quasi(deviance: Array, rank: Array, base: Baseline, penalty: float) -> Array:
    lack_of_fit = -2 * loglik(deviance, rank, base) / max(_variance(base), 1)
    return lack_of_fit + penalty * (base.parameters(rank) + 1)


def qaic(deviance: Array, rank: Array, base: Baseline) -> Array:
    return _quasi(deviance, rank, base, 2)


def qaicc(deviance: Array, rank: Array, base: Baseline) -> Array:
    return qaic(deviance, rank, base) + _small_sample(base.parameters(rank) + 1, base)


def qbic(deviance: Array, rank: Array, base: Baseline) -> Array:
    return _quasi(deviance, rank, base, math.log(base.size))


def qebic(deviance: Array, rank: Array, base: Baseline) -> Array:
    return qbic(deviance, rank, base) + _multiplicity(rank, base)


# Pseudo-R²


def mcfadden(deviance: Array, rank: Array, base: Baseline) -> Array:
    return 1 - loglik(deviance, rank, base) / _null_loglik(base)


def adj_mcfadden(deviance: Array, rank: Array, base: Baseline) -> Array:
    return 1 - (loglik(deviance, rank, base) - base.parameters(rank)) / _null_loglik(base)


def cox_snell(deviance: Array, rank: Array, base: Baseline) -> Array:
    return -np.expm1(2 * (_null_loglik(base) - loglik(deviance, rank, base)) / base.n)


def nagelkerke(deviance: Array, rank: Array, base: Baseline) -> Array:
    return cox_snell(deviance, rank, base) / -np.expm1(2 * _null_loglik(base) / base.n)


def _null_loglik(base: Baseline) -> Array:
    return loglik(np.array(base.null_deviance), np.array(0), base)
