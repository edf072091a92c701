"""Rubin's rules: one estimate from those of several imputations."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from varsel.estimate import Estimate
from varsel.linalg import qr_upper
from varsel.pooling import Pooling


def pool(estimates: Sequence[Estimate], complete_df: float) -> Estimate:
    """The estimates have the same columns. `complete_df` is one's residual degrees of freedom."""
    centre = np.mean([each.centre for each in estimates], axis=0)
    first, count = estimates[0], len(estimates)
    # Moving the centre changes the intercepts alone, by this matrix times the slopes.
    predictor = np.arange(first.intercepts)[:, None] % first.per_column
    owns = predictor == np.arange(len(first.slopes)) % first.per_column

    def moved(each: Estimate, values: np.ndarray) -> np.ndarray:
        shift, values = owns * (centre - each.centre).repeat(first.per_column), values.copy()
        values[: first.intercepts] += shift @ values[first.intercepts :]
        return values

    draws = np.array([moved(each, each.centred_coefficients) for each in estimates])
    spread = (draws - draws.mean(axis=0)).T * math.sqrt((1 + 1 / count) / (count - 1))
    within, information = np.zeros((2, len(spread), 0))
    for each in estimates:
        within = _root(within, moved(each, each.covariance_root) / math.sqrt(count))
        information = _root(information, moved(each, each.information_root) / math.sqrt(count))
    pooling = Pooling(count, within, _root(spread), complete_df)
    total = _root(within, spread)
    with np.errstate(invalid="ignore"):
        shares = np.nan_to_num(np.square(spread).sum(axis=1) / np.square(total).sum(axis=1))
    return replace(
        first,
        centre=centre,
        centred_coefficients=draws.mean(axis=0),
        information_root=information,
        robust_root=total,
        pooling=pooling,
        df=float(pooling.degrees_of_freedom(shares.sum() / max(len(shares), 1))),
        deviance=float(np.mean([each.deviance for each in estimates])),
        dispersion=float(np.mean([each.dispersion for each in estimates])),
        statistics={
            name: float(np.mean([each.statistics.get(name, value) for each in estimates]))
            for name, value in first.statistics.items()
        },
        arrays={name: _mean([each.arrays[name] for each in estimates]) for name in first.arrays},
        effects=tuple(map(_mean, zip(*(each.effects for each in estimates), strict=True))),
        trouble=next((each.trouble for each in estimates if each.trouble), None),
    )


def _root(*roots: np.ndarray) -> np.ndarray:
    """A square root, no wider than it is tall, of the sum of the matrices with these roots."""
    joined = np.hstack(roots)
    is_wide = joined.shape[1] > len(joined) > 0
    return qr_upper(joined.T).T if is_wide else joined[:, : len(joined)]


def _mean(arrays: Sequence[np.ndarray]) -> np.ndarray:
    """Exactly the first if all agree, as the times of events do."""
    return arrays[0] + np.mean([array - arrays[0] for array in arrays], axis=0)
