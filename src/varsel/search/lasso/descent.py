"""The minimum of a quadratic under a group elastic-net penalty, by block coordinate descent."""

from typing import NamedTuple

import numpy as np

from varsel.compiled import kernel, step
from varsel.search.stepwise.basis import add_multiple, dot

_SWEEPS, _ROUNDS = 40, 50
# Newton's step costs the cube of the active coefficients, so past this many it is not worth it.
_MOST_FOR_NEWTON = 1500


class Penalty(NamedTuple):
    """The sum over groups of lasso × ‖b‖ + ridge × ‖b‖² / 2."""

    starts: np.ndarray
    """Group g has the coefficients starts[g]:starts[g + 1]."""
    lasso: np.ndarray
    ridge: np.ndarray

    def lengths(self, values: np.ndarray) -> np.ndarray:
        """The norm of each group, along the last axis."""
        if values.shape[-1] == len(self.lasso):
            return np.abs(values)
        return np.sqrt(np.add.reduceat(values * values, self.starts[:-1], axis=-1))


@kernel
def appraise(
    penalty: Penalty, coefficients: np.ndarray, gradient: np.ndarray
) -> tuple[float, float]:
    """How far the worst group is from the conditions for a minimum, and the penalty."""
    worst = cost = 0.0
    for g in range(len(penalty.lasso)):
        first, last = penalty.starts[g], penalty.starts[g + 1]
        length = np.sqrt(dot(coefficients[first:], coefficients[first:], last - first))
        pull = penalty.ridge[g] + penalty.lasso[g] / length if length > 0 else 0.0
        total = 0.0
        for j in range(first, last):
            total += (gradient[j] + pull * coefficients[j]) ** 2
        worst = max(worst, np.sqrt(total) - (0.0 if length > 0 else penalty.lasso[g]))
        cost += (penalty.lasso[g] + penalty.ridge[g] * length / 2) * length
    return worst, cost


def minimise(
    root: np.ndarray, gradient: np.ndarray, start: np.ndarray, penalty: Penalty, tolerance: float
) -> np.ndarray:
    """Minimise gradient · d + ‖d @ root‖² / 2 + penalty(start + d), and give start + d."""
    coefficients, moved = start.copy(), np.zeros(root.shape[1])
    bounds, scratch = np.zeros(len(penalty.lasso)), np.empty((2, max(root.shape)))
    for _ in range(_ROUNDS):
        if _descend(root, gradient, coefficients, moved, penalty, bounds, scratch, tolerance):
            break
        while _newton_step(root, gradient, coefficients, moved, penalty):
            pass
    return coefficients


def _newton_step(
    root: np.ndarray,
    gradient: np.ndarray,
    coefficients: np.ndarray,
    moved: np.ndarray,
    penalty: Penalty,
) -> bool:
    """Descent crawls among correlated columns, but on the active groups the problem is smooth.

    Says whether a group left on the way, so that the others need another step.
    """
    lengths, widths = penalty.lengths(coefficients), np.diff(penalty.starts)
    active = np.flatnonzero((lengths > 0).repeat(widths))
    if not 0 < len(active) <= _MOST_FOR_NEWTON:
        return False
    group = np.arange(len(widths)).repeat(widths)[active]
    rows, now, bend = root[active], coefficients[active], penalty.lasso[group] / lengths[group]
    alone = widths[group] == 1
    hessian = rows @ rows.T
    ridge = 1e-12 * hessian.diagonal() + penalty.ridge[group]
    hessian[np.diag_indices(len(now))] += ridge + np.where(alone, 0, bend)
    if not alone.all():
        unit = np.where(alone, 0, now / lengths[group])
        hessian -= np.outer(bend * unit, unit) * (group[:, None] == group)
    slope = gradient[active] + rows @ moved
    direction = -np.linalg.solve(hessian, slope + (bend + penalty.ridge[group]) * now)
    # A group that would pass through zero stops there.
    inward = -np.bincount(group, direction * now, len(widths))[group]
    reach = lengths[group] ** 2 / np.where((inward > 0) & (bend > 0), inward, np.nan)
    first, before = (
        min(np.nanmin(reach, initial=1.0), 1.0),
        appraise(penalty, coefficients, gradient)[1],
    )
    for size in dict.fromkeys((1.0, first, first / 4, first / 16)):
        coefficients[active] = np.where(reach <= size, 0.0, now + size * direction)
        change = coefficients[active] - now
        shift = change @ rows
        if slope @ change + shift @ shift / 2 + appraise(penalty, coefficients, gradient)[
            1
        ] <= before * (1 + 1e-13):
            moved += shift
            return bool((reach <= size).any())
    coefficients[active] = now
    return False


@kernel
def _descend(
    root: np.ndarray,
    gradient: np.ndarray,
    coefficients: np.ndarray,
    moved: np.ndarray,
    penalty: Penalty,
    bounds: np.ndarray,
    scratch: np.ndarray,
    tolerance: float,
) -> bool:
    """Sweep the active groups until they settle, and then all of them. `moved` is d @ root."""
    everything, height = True, len(moved)
    for _ in range(_SWEEPS):
        largest = 0.0
        for g in range(len(bounds)):
            j = penalty.starts[g]
            if not everything and coefficients[j] == 0:
                continue
            if bounds[g] == 0:
                bounds[g] = max(dot(root[j], root[j], height), 1e-300)
            if penalty.starts[g + 1] > j + 1:
                change = _move_group(
                    root, gradient, coefficients, moved, penalty, bounds, scratch, g
                )
            else:
                pull = bounds[g] * coefficients[j] - gradient[j] - dot(root[j], moved, height)
                excess = max(abs(pull) - penalty.lasso[g], 0.0) / (bounds[g] + penalty.ridge[g])
                new = excess if pull > 0 else -excess
                add_multiple(moved, new - coefficients[j], root[j], height)
                change = abs(new - coefficients[j])
                coefficients[j] = new
            largest = max(largest, change * (bounds[g] + penalty.ridge[g]))
        if everything and largest <= tolerance:
            return True
        everything = largest <= tolerance
    return False


@step
def _move_group(
    root: np.ndarray,
    gradient: np.ndarray,
    coefficients: np.ndarray,
    moved: np.ndarray,
    penalty: Penalty,
    bounds: np.ndarray,
    scratch: np.ndarray,
    g: int,
) -> float:
    """Take a proximal step, and give its length. The bound on the curvature is raised as needed."""
    first, last, height = penalty.starts[g], penalty.starts[g + 1], len(moved)
    pull, shift = scratch[0], scratch[1]
    while True:
        length = 0.0
        for j in range(first, last):
            pull[j] = bounds[g] * coefficients[j] - gradient[j] - dot(root[j], moved, height)
            length += pull[j] ** 2
        length = np.sqrt(length)
        share = 1 - penalty.lasso[g] / length if length > penalty.lasso[g] else 0.0
        share /= bounds[g] + penalty.ridge[g]
        squared = 0.0
        for i in range(height):
            shift[i] = 0.0
        for j in range(first, last):
            change = share * pull[j] - coefficients[j]
            add_multiple(shift, change, root[j], height)
            squared += change * change
        curved = dot(shift, shift, height)
        if not curved > 1.2 * bounds[g] * squared:
            break
        bounds[g] = curved / squared
    for j in range(first, last):
        coefficients[j] = share * pull[j]
    add_multiple(moved, 1.0, shift, height)
    return np.sqrt(squared)
