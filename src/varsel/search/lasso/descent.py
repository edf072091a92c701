"""The minimum of a quadratic under a group elastic-net penalty, by block coordinate descent."""

from typing import NamedTuple

import numpy as np

from varsel.compiled import inlined, kernel, step
from varsel.search.stepwise.basis import add_multiple, dot

_SWEEPS, _ROUNDS = 60, 50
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
        excess, length = _excess(penalty, coefficients, gradient, g)
        worst = max(worst, excess)
        cost += (penalty.lasso[g] + penalty.ridge[g] * length / 2) * length
    return worst, cost


@inlined
def _excess(
    penalty: Penalty, coefficients: np.ndarray, gradient: np.ndarray, g: int
) -> tuple[float, float]:
    """The part of a group's gradient that the penalty does not balance, and the group's length."""
    first, last, length, total = penalty.starts[g], penalty.starts[g + 1], 0.0, 0.0
    if last == first + 1:
        value, length = coefficients[first], abs(coefficients[first])
        if value == 0:
            return abs(gradient[first]) - penalty.lasso[g], length
        pull = penalty.lasso[g] + penalty.ridge[g] * length
        return abs(gradient[first] + (pull if value > 0 else -pull)), length
    for j in range(first, last):
        length += coefficients[j] ** 2
    length = np.sqrt(length)
    pull = penalty.ridge[g] + penalty.lasso[g] / length if length > 0 else 0.0
    for j in range(first, last):
        total += (gradient[j] + pull * coefficients[j]) ** 2
    return np.sqrt(total) - (0.0 if length > 0 else penalty.lasso[g]), length


def minimise(
    root: np.ndarray,
    gradient: np.ndarray,
    start: np.ndarray,
    guess: np.ndarray,
    penalty: Penalty,
    tolerance: float,
) -> np.ndarray:
    """Minimise gradient · d + ‖d @ root‖² / 2 + penalty(start + d), from a guess at start + d."""
    coefficients, moved = guess.copy(), (guess - start) @ root
    for _ in range(_ROUNDS):
        if _descend(root, gradient, coefficients, moved, penalty, tolerance):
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
    tolerance: float,
) -> bool:
    """Sweep the groups that are in use or should be, and say whether that reached the minimum.

    `moved` is d @ root.
    """
    groups, height = len(penalty.lasso), len(moved)
    order, bounds = np.empty(groups, np.int64), np.zeros(groups)
    scratch = np.empty((2, max(len(root), height)))
    sweeps, enough, random = 0, tolerance, 1
    while sweeps < _SWEEPS:
        for j in range(len(root)):
            scratch[0, j] = gradient[j] + dot(root[j], moved, height)
        count, worst = 0, 0.0
        for g in range(groups):
            excess, length = _excess(penalty, coefficients, scratch[0], g)
            if excess > 0 or length > 0:
                order[count], count, worst = g, count + 1, max(worst, excess)
        if worst <= tolerance:
            return True
        largest, enough = np.inf, enough / 1.5
        while largest > enough and sweeps < _SWEEPS:
            largest, sweeps = 0.0, sweeps + 1
            for i in range(count):
                # When the columns share a common factor, a fixed order is many times slower.
                random = random * 48271 % 2147483647
                other = i + (random * (count - i) >> 31)
                g = order[other]
                order[other], order[i], j = order[i], g, penalty.starts[g]
                if bounds[g] == 0:
                    bounds[g] = max(dot(root[j], root[j], height), 1e-300)
                if penalty.starts[g + 1] > j + 1:
                    change = _move_group(
                        root, gradient, coefficients, moved, penalty, bounds, scratch, g
                    )
                else:
                    pull = bounds[g] * coefficients[j] - gradient[j] - dot(root[j], moved, height)
                    new = max(abs(pull) - penalty.lasso[g], 0.0) / (bounds[g] + penalty.ridge[g])
                    new = new if pull > 0 else -new
                    add_multiple(moved, new - coefficients[j], root[j], height)
                    change, coefficients[j] = abs(new - coefficients[j]), new
                largest = max(largest, change * (bounds[g] + penalty.ridge[g]))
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
