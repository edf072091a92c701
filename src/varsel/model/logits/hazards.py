"""Cox's partial likelihood. Each risk set is built by merging smaller sets, two at a time.

So nothing is ever subtracted from a sum, and these loops know nothing of strata, ties or late
entry. docs/survival.md describes the merges.
"""

from typing import Any

from varsel.compiled import step
from varsel.compiled.lanes import LANES, blocks, every, spread, summed, view, where
from varsel.model.glm.losses import clamped_exp
from varsel.model.logits.arrays import (
    HOME,
    LEFT,
    LEFT_HOME,
    RIGHT,
    RIGHT_HOME,
    STRETCH,
    Data,
    LogitWork,
)
from varsel.model.logits.products import (
    EXCESS,
    SHARE,
    STRAIN,
    accumulate,
    clear_rows,
    log_of_positive,
    stretch_weights,
    transfer,
)

TOP, MASS, LEFT_SHARE, RIGHT_SHARE, FLOW = range(5)
"""The rows of a point. A node's risk is exp(top) × mass, of which its parts hold the two shares.
Its flow is the number of events that the model expects of it."""

_ROUNDED_UP = 1 + 1e-11
"""It covers what is lost when central moments are made from raw ones."""


@step
def cox_deviance(data: Data, work: LogitWork) -> float:
    """Complete the point from its linear predictor, and return the deviance."""
    n, merges, point = len(data.y), view(data.merges), view(work.point)
    top, mass, flow, eta = point[TOP], point[MASS], point[FLOW], view(work.eta)[0]
    left_share, right_share, nodes = point[LEFT_SHARE], point[RIGHT_SHARE], n + len(data.merges)
    for i in every(n):
        top[i], mass[i] = eta[i], 1.0
    for node in range(n, nodes):
        merge = merges[node - n]
        left, right = top[merge[LEFT]], top[merge[RIGHT]]
        top[node], flow[node] = max(left, right), right - left
    for node in every(n, nodes):
        lesser = clamped_exp(-abs(flow[node]))
        left_share[node] = where(flow[node] > 0, lesser, 1.0)
        right_share[node] = where(flow[node] > 0, 1.0, lesser) * view(data.fractions)[node - n]
    for node in range(n, nodes):
        merge = merges[node - n]
        left, right = left_share[node] * mass[merge[LEFT]], right_share[node] * mass[merge[RIGHT]]
        left_share[node], right_share[node], mass[node] = left, right, left + right
    for node in every(n, nodes):
        left_share[node], right_share[node] = (
            left_share[node] / mass[node],
            right_share[node] / mass[node],
        )

    for node in every(nodes):
        flow[node] = view(data.totals)[node]
    for node in range(nodes - 1, n - 1, -1):
        merge = merges[node - n]
        flow[merge[LEFT]] += flow[node] * left_share[node]
        flow[merge[RIGHT]] += flow[node] * right_share[node]
    loss, slope = 0.0, view(work.slope)[0]
    for node in every(n, nodes):
        loss += summed(view(data.totals)[node] * log_of_positive(mass[node]))
    for i in every(n):
        node, weight, tied = view(data.y)[i], view(data.weights)[i], view(data.tied_weights)[i]
        own = tied * (top[max(node, 0)] - eta[i]) + (tied - weight) * eta[i]
        loss += summed(where(node >= 0, own, 0.0))
        slope[i] = flow[i] - where(node >= 0, weight, 0.0)
    return 2 * (loss - data.least_loss)


@step
def cox_hessian(data: Data, work: LogitWork, first: int, rank: int) -> None:
    """The Hessian's rows from `first` on. Each merge adds the contrast of its parts' means."""
    n, values, point = len(data.y), view(work.values), view(work.point)
    contrasts, weights = view(work.stretch), stretch_weights(work)
    merges, shares = view(data.merges), point[RIGHT_SHARE]
    clear_rows(work.products, first, rank)
    for start in range(0, len(data.merges), STRETCH):
        count = min(STRETCH, len(data.merges) - start)
        for node in every(n + start, n + start + count):
            weights[node - n - start] = point[FLOW][node] * point[LEFT_SHARE][node] * shares[node]
        for k in range(count):
            merge, share = merges[start + k], shares[n + start + k]
            left, right = values[merge[LEFT_HOME]], values[merge[RIGHT_HOME]]
            for j in blocks(rank):
                contrast = right[j] - left[j]
                contrasts[k][j], values[merge[HOME]][j] = contrast, left[j] + share * contrast
        accumulate(work, contrasts, count, first, rank)
    transfer(work, first, rank, 1, 0, 0, 1.0)


@step
def _moments(moments: Any, own: Any, further: Any, part: Any, home: int, n: int, lane: Any) -> Any:
    """The first four moments of the move within a node, and its minimum."""
    if home >= n:
        kept = view(moments, 5 * (home - n))
        return kept[0][lane], kept[1][lane], kept[2][lane], kept[3][lane], kept[4][lane]
    move = own[home] + part * further[home][lane]
    square = move * move
    return move, square, square * move, square * square, move


@step
def cox_excess(data: Data, work: LogitWork) -> None:
    """Fill in each lane's excess and strain, from the central moments within the risk sets."""
    n, lanes, moments = len(data.y), view(work.lanes), view(work.moments)
    own, further = view(work.move)[0], view(work.moves)
    for lane in blocks(LANES):
        excess, strain, part = spread(0.0), spread(0.0), lanes[SHARE][lane]
        for k in range(len(data.merges)):
            merge = view(data.merges)[k]
            left, right = view(work.point)[LEFT_SHARE][n + k], view(work.point)[RIGHT_SHARE][n + k]
            a = _moments(moments, own, further, part, merge[LEFT_HOME], n, lane)
            b = _moments(moments, own, further, part, merge[RIGHT_HOME], n, lane)
            mean, second = left * a[0] + right * b[0], left * a[1] + right * b[1]
            third, fourth = left * a[2] + right * b[2], left * a[3] + right * b[3]
            least, kept = min(a[4], b[4]), view(moments, 5 * (merge[HOME] - n))
            kept[0][lane], kept[1][lane], kept[2][lane] = mean, second, third
            kept[3][lane], kept[4][lane] = fourth, least
            events = view(data.totals)[n + k]
            if events > 0:
                skew = third - mean * (3 * second - 2 * mean * mean)
                tails = _ROUNDED_UP * fourth - mean * (
                    4 * third - mean * (6 * second - 3 * mean * mean)
                )
                excess = excess + (events / 3) * (2 * tails - skew)
                strain = max(strain, mean - least)
        lanes[EXCESS][lane], lanes[STRAIN][lane] = excess, strain
