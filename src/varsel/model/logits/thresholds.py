"""The proportional-odds likelihood, where P(class ≤ j) = 1 / (1 + exp(η − cut j)) and cut 0 is 0.

A row's loss is a logistic loss at the cut above its class, another at the cut below, and
−ln(1 − exp(−gap)) for the gap between them. Cut j is parameter j − 1.
"""

from typing import Any

import numpy as np

from varsel.compiled import step
from varsel.compiled.lanes import LANES, blocks, every, highest, spread, summed, view, where
from varsel.compiled.vectors import add, clear
from varsel.model.glm.losses import clamped_exp, log1p_of_fraction
from varsel.model.logits.arrays import STRETCH, Data, LogitWork
from varsel.model.logits.products import (
    EXCESS,
    SHARE,
    STRAIN,
    accumulate,
    clear_rows,
    excess_of,
    stretch_weights,
    transfer,
)

ABOVE, NOT_ABOVE, BELOW, NOT_BELOW = range(4)
"""The rows of a point: the probabilities of a class above each row's own, and of one below it."""

_FAR = 1e4
"""The log-odds against a class beyond the first or the last."""


@step
def _cut(parameters: Any, j: int) -> float:
    return where(j > 0, parameters[max(j - 1, 0)], 0.0)


@step
def ordinal_deviance(data: Data, work: LogitWork) -> float:
    """Complete the point from its linear predictor and cuts, and return the deviance."""
    n, cuts, point, eta = len(data.y), data.cuts, view(work.point), view(work.eta)[0]
    weights, position, loss = view(data.weights), view(work.position), 0.0
    for i in every(n):
        j = view(data.y)[i]
        point[ABOVE][i] = where(j <= cuts, eta[i] - _cut(position, min(j, cuts)), -_FAR)
        point[BELOW][i] = where(j > 0, _cut(position, j - 1) - eta[i], -_FAR)
    for side in range(ABOVE, BELOW + 1, BELOW - ABOVE):
        chance, against = point[side], point[side + 1]
        for i in every(n):
            odds = chance[i]
            tail = clamped_exp(-abs(odds))
            loss += summed(weights[i] * (log1p_of_fraction(tail) + max(odds, 0.0)))
            likely = 1 / (1 + tail)
            chance[i] = where(odds > 0, likely, tail * likely)
            against[i] = where(odds > 0, tail * likely, likely)
    pulls = view(work.spare)[0]  # by class, with one more in front
    clear(pulls, cuts + 3)
    y, above, below = view(data.y), point[ABOVE], point[BELOW]
    for i in every(n):
        view(work.slope)[0][i] = weights[i] * (above[i] - below[i])
    for i in range(n):
        pulls[y[i] + 1] -= weights[i] * above[i]
        pulls[y[i]] += weights[i] * below[i]
    for j in range(1, cuts + 1):
        gap = _cut(position, j) - _cut(position, j - 1)
        loss -= data.totals[j] * np.log(-np.expm1(-gap))
        pulls[j + 1] -= data.totals[j] / np.expm1(gap)
        pulls[j] += data.totals[j] / np.expm1(gap)
    for j in range(cuts):
        work.gradient[j] = pulls[j + 2]
    return 2 * loss


@step
def _gap(totals: Any, position: Any, j: int) -> tuple[float, float]:
    """The curvature of class j's loss in its gap, and the rate at which that fades as it widens."""
    odds = 1 / np.expm1(_cut(position, j) - _cut(position, j - 1))
    return totals[j] * odds * (1 + odds), 1 + 2 * odds


@step
def ordinal_hessian(data: Data, work: LogitWork, first: int, rank: int) -> None:
    """The Hessian's rows from column `first` on, and those of the cuts if `first` is 0."""
    n, cuts, point, values = len(data.y), data.cuts, view(work.point), view(work.values)
    weights, sums, hessian = stretch_weights(work), view(work.spare), view(work.hessian)
    y, above, below = view(data.y), view(work.stretch)[0], view(work.stretch)[1]
    for j in range(cuts + 2):
        clear(sums[j], rank)
    clear_rows(work.products, first, rank)
    for start in range(0, n, STRETCH):
        count = min(STRETCH, n - start)
        for i in every(start, start + count):
            above[i - start] = view(data.weights)[i] * point[ABOVE][i] * point[NOT_ABOVE][i]
            below[i - start] = view(data.weights)[i] * point[BELOW][i] * point[NOT_BELOW][i]
            weights[i - start] = above[i - start] + below[i - start]
        for k in range(count):
            j, row = y[start + k], values[start + k]
            add(sums[j], above[k], row, rank)
            add(sums[max(j - 1, 0)], below[k], row, rank)
        accumulate(work, view(values, start), count, first, rank)
    transfer(work, first, rank, 1, cuts, cuts, 1.0)
    for j in range(1, cuts + 1):
        for a in range(first, rank):
            hessian[cuts + a][j - 1] = -sums[j][a]
        if first == 0:
            weight = _gap(view(data.totals), view(work.position), j)[0]
            hessian[j - 1][j - 1] = sums[j][0] + weight
            if j > 1:
                hessian[j - 2][j - 2] += weight
                hessian[j - 1][j - 2] = -weight


@step
def _cut_move(own: Any, further: Any, part: Any, j: int, lane: Any) -> Any:
    place = max(j - 1, 0)
    return (own[place] + part * further[place][lane]) * where(j > 0, 1.0, 0.0)


@step
def ordinal_excess(data: Data, work: LogitWork) -> None:
    """Fill in each lane's excess and strain."""
    cuts, point, lanes = data.cuts, view(work.point), view(work.lanes)
    own, further = view(work.step), view(work.changes)
    for lane in blocks(LANES):
        excess, strain, part = spread(0.0), spread(0.0), lanes[SHARE][lane]
        for i in every(len(data.y)):
            move = view(work.move)[0][i] + part * view(work.moves)[i][lane]
            for below in range(2):
                wanted = view(data.y)[i] - below
                cut = min(max(wanted, 0), cuts)  # The first class and the last have only one cut.
                higher = point[NOT_BELOW if below else ABOVE][i]
                lower = point[BELOW if below else NOT_ABOVE][i]
                rise = move - _cut_move(own, further, part, cut, lane)
                rise = rise * where(cut == wanted, 1.0, 0.0)
                up, down = lower * rise, -higher * rise
                row = higher * excess_of(up) + lower * excess_of(down)
                excess = excess + summed(view(data.weights)[i] * row)
                strain = max(strain, highest(0.0 - min(up, down)))
        for j in range(1, cuts + 1):
            weight, rate = _gap(view(data.totals), view(work.position), j)
            wider = _cut_move(own, further, part, j, lane) - _cut_move(
                own, further, part, j - 1, lane
            )
            strained = max(rate * wider, 0.0)
            excess = excess + (weight / rate**2) * excess_of(0.0 - strained)
            strain = max(strain, strained)
        lanes[EXCESS][lane], lanes[STRAIN][lane] = excess, strain
