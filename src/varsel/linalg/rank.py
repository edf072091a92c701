"""Which columns are dependent, whatever their order and units.

Each column has a `noise`: the length below which a change to it means nothing. Columns are
dependent when one of them is within its noise of the span of the others.
"""

import numpy as np
import scipy

from varsel.linalg.dense import inverse, norms, qr_upper

RANK_TOLERANCE = 1e-11
"""In a settled triangle, a column's noise is this share of its length."""


def clear_of_noise(root: np.ndarray, noise: np.ndarray) -> bool:
    """Whether columns whose triangle has the inverse `root` are independent."""
    # The distance of a column from all the others is one over the length of its row of `root`.
    with np.errstate(over="ignore", invalid="ignore"):
        return bool((norms(root.T * noise) < 1).all())


def dependencies(basis: np.ndarray, dependent: np.ndarray) -> np.ndarray:
    """Slopes that make each dependent column from the fewest columns of an independent basis.

    All columns are in units of their noise. Slopes that only fit the noise are exactly zero.
    """
    rank = basis.shape[1]
    batches = np.array_split(dependent, dependent.shape[1] // 500 + 1, axis=1)
    solved = [qr_upper(np.hstack([basis, batch]))[:rank].copy() for batch in batches]
    upper, targets = solved[0][:, :rank], np.hstack([part[:, rank:] for part in solved])
    root = inverse(upper)
    slopes = root @ targets
    slack = np.abs(slopes).max(axis=0, initial=1.0)
    needed = np.abs(slopes) > norms(root.T)[:, None] * slack
    for column in np.flatnonzero(needed.sum(axis=0) < rank):
        support = needed[:, column]
        refit = qr_upper(np.column_stack([upper[:, support], targets[:, column]]))
        if abs(refit[-1, -1]) <= slack[column]:
            slopes[:, column] = 0
            slopes[support, column] = inverse(refit[:-1, :-1]) @ refit[:-1, -1]
    return slopes


def settle(upper: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """The triangle of [X y], with columns of X that are dependent within noise made exactly so."""
    live = np.flatnonzero(upper[:, :-1].any(axis=0))
    if clear_of_noise(inverse(qr_upper(upper[:, live])), noise[live]):
        return upper

    # Pivoting leaves for last the columns that have the least to lose.
    scaled = upper[:, live] / noise[live]
    pivoted, order = scipy.linalg.qr(scaled, mode="r", pivoting=True)
    rank = np.count_nonzero(np.abs(pivoted.diagonal()) > 1)
    basis, dependent = order[:rank].tolist(), order[rank:]
    noisy = norms(scaled[:, dependent]) * RANK_TOLERANCE < 0.99
    clean = dependent[~noisy]
    scaled[:, clean] = scaled[:, basis] @ dependencies(scaled[:, basis], scaled[:, clean])
    # A noisy copy of a dependent column must become a copy of that column, not of its parts.
    pool = [*basis, *clean]
    for column in dependent[noisy]:
        target = scaled[:, [column]]
        options = scaled[:, basis], scaled[:, pool][:, _nearest(scaled[:, pool], target[:, 0])]
        fits = ((parts, dependencies(parts, target)) for parts in options)
        parts, slopes = min(fits, key=lambda fit: np.count_nonzero(fit[1]))
        scaled[:, [column]] = parts @ slopes
        pool.append(column)
    settled = upper.copy()
    settled[:, live] = scaled * noise[live]
    return qr_upper(settled)


def _nearest(pool: np.ndarray, target: np.ndarray) -> list[int]:
    """A few independent columns of the pool that make the target, by forward selection."""
    rest, chosen = pool.copy(), []
    while target @ target > 1 and (lengths := norms(rest)).max() > 1:
        best = int(np.argmax(np.abs(target @ rest) / np.where(lengths > 1, lengths, np.inf)))
        direction = rest[:, best] / lengths[best]
        rest -= np.outer(direction, direction @ rest)
        target = target - direction * (direction @ target)
        chosen.append(best)
    return chosen
