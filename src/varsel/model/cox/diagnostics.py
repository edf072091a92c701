"""What a Cox fit says beyond its coefficients: the baseline hazard, residuals and trends."""

import numpy as np

from varsel.compiled import kernel
from varsel.model.cox.risk_sets import RiskSets, distinct
from varsel.model.logits.arrays import LEFT, RIGHT, Data
from varsel.model.logits.hazards import FLOW, LEFT_SHARE, MASS, RIGHT_SHARE, TOP
from varsel.model.logits.solver import Solver
from varsel.terms import Subset


def log_risks(sets: RiskSets, solver: Solver) -> np.ndarray:
    """For each event, the logarithm of its risk set's total risk at the solver's point."""
    nodes, point = solver.data.y[sets.events], solver.work.point
    return point[TOP, nodes] + np.log(point[MASS, nodes])


def log_hazards(sets: RiskSets, solver: Solver) -> np.ndarray:
    """At each time, the logarithm of the baseline hazard. It treats ties as the likelihood does."""
    parts = np.log(solver.data.tied_weights[sets.events]) - log_risks(sets, solver)
    return np.logaddexp.reduceat(parts, sets.openings) if sets.tied else parts


def trends(sets: RiskSets, solver: Solver, subset: Subset, clock: np.ndarray) -> np.ndarray:
    """The score for letting each coefficient change in step with a clock, and its information.

    `clock` has a value for each event. The first row is the score, and the others allow for the
    fitted coefficients. The solver must be at the fit, and is spoilt.
    """
    data, root, at = solver.data, solver.root, solver.work.coefficients.copy()
    nodes, weights = data.y[sets.events], data.tied_weights[sets.events]
    informations = []
    for power in 2, 1:
        factors = np.zeros(len(data.y))
        factors[sets.events] = clock**power
        totals = np.bincount(nodes, weights * clock**power, len(data.totals))
        solver.visit(subset, at, data._replace(totals=totals, weights=data.weights * factors))
        informations.append(solver.hessian)
    shared = informations[1] @ root
    unmixing = np.linalg.inv(solver.unmixed(np.eye(solver.rank)))
    information = unmixing.T @ (informations[0] - shared @ shared.T) @ unmixing
    return np.vstack([-solver.gradient @ unmixing, information])


def score_residuals(sets: RiskSets, solver: Solver, x: np.ndarray) -> np.ndarray:
    """Each row's weighted part of the score for these columns, at the solver's point."""
    data, point, events = solver.data, solver.work.point, sets.events
    means = averages(data, point, x)
    expected = data.totals[:, None] * means
    _share_out(data.merges, point[LEFT_SHARE], point[RIGHT_SHARE], expected)
    residuals = expected[: len(x)] - point[FLOW, : len(x), None] * x
    centres = sets.averaged(means[data.y[events]])
    residuals[events] += data.weights[events, None] * (x[events] - centres)
    return residuals


def averages(data: Data, point: np.ndarray, x: np.ndarray) -> np.ndarray:
    """For each node, the mean of these columns over its rows, weighted by their risks."""
    means = np.empty((len(data.totals), x.shape[1]))
    means[: len(x)] = x
    _average(data.merges, point[LEFT_SHARE], point[RIGHT_SHARE], means)
    return means


@kernel
def _average(merges: np.ndarray, left: np.ndarray, right: np.ndarray, means: np.ndarray) -> None:
    n = len(means) - len(merges)
    for node in range(n, len(means)):
        a, b = merges[node - n, LEFT], merges[node - n, RIGHT]
        for j in range(means.shape[1]):
            means[node, j] = left[node] * means[a, j] + right[node] * means[b, j]


@kernel
def _share_out(merges: np.ndarray, left: np.ndarray, right: np.ndarray, sums: np.ndarray) -> None:
    """Add each node's values to its parts', in proportion to their risks."""
    n = len(sums) - len(merges)
    for node in range(len(sums) - 1, n - 1, -1):
        for j in range(sums.shape[1]):
            sums[merges[node - n, LEFT], j] += left[node] * sums[node, j]
            sums[merges[node - n, RIGHT], j] += right[node] * sums[node, j]


def concordance(sets: RiskSets, eta: np.ndarray, weights: np.ndarray) -> float:
    """Harrell's C: how often an event has a higher risk than a row that outlasts it.

    A tie in risk counts as a half. It is NaN if no rows can be compared.
    """
    levels, last = distinct(eta)[1], sets.last.copy()
    last[sets.events] -= 1  # events at one time cannot be compared
    rows = np.flatnonzero(sets.first <= last)
    count = len(sets.times)
    joining, leaving = _by_time(rows, last[rows], count), _by_time(rows, sets.first[rows], count)
    events = sets.events, np.append(sets.openings, len(sets.events))
    agreeing, pairs = _count_pairs(levels, weights, *joining, *leaving, *events)
    return agreeing / pairs if pairs > 0 else np.nan


def _by_time(rows: np.ndarray, times: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """These rows in order of their times, and where each time's begin."""
    return rows[np.argsort(times)], np.append(0, np.cumsum(np.bincount(times, minlength=count)))


@kernel
def _count_pairs(
    levels: np.ndarray,
    weights: np.ndarray,
    joining: np.ndarray,
    joins: np.ndarray,
    leaving: np.ndarray,
    leaves: np.ndarray,
    events: np.ndarray,
    openings: np.ndarray,
) -> tuple[float, float]:
    """Go back in time, with the weights of the rows at risk in a Fenwick tree by level of risk."""
    size = len(levels) + 1
    tree, alike = np.zeros(size), np.zeros(size)
    at_risk = agreeing = pairs = 0.0
    for time in range(len(openings) - 2, -1, -1):
        gone = leaving[leaves[time + 1] : leaves[min(time + 2, len(leaves) - 1)]]
        for rows, sign in (gone, -1.0), (joining[joins[time] : joins[time + 1]], 1.0):
            for row in rows:
                place, weight = levels[row] + 1, sign * weights[row]
                at_risk, alike[place] = at_risk + weight, alike[place] + weight
                while place < size:
                    tree[place] += weight
                    place += place & -place
        for row in events[openings[time] : openings[time + 1]]:
            place, lower = levels[row], alike[levels[row] + 1] / 2
            while place > 0:
                lower += tree[place]
                place -= place & -place
            agreeing, pairs = agreeing + weights[row] * lower, pairs + weights[row] * at_risk
    return agreeing, pairs
