"""Likelihoods with no maximum: which coefficients grow without limit, and Firth's cure."""

import numpy as np
import scipy

from varsel.model.logits.solver import LogitFit, Solver
from varsel.terms import Subset

_FLAT = 1e-8
"""A direction is unbounded if it has kept less than this share of its information."""

_NUDGE = 3e-3
"""In standard errors, how far apart the gradients are that give its second derivative."""


def unbounded_columns(solver: Solver, subset: Subset) -> np.ndarray:
    """The columns of the solver's last fit that have a part in a direction with no information."""
    root, data = solver.root, solver.data
    if np.sum(root**2) * data.weights.sum() * _FLAT < 1e-3:
        return np.zeros(0, np.intp)
    at_origin = Solver(data, solver.work.span, len(solver.work.packed), solver.origin)
    at_origin.visit(subset)
    growth, directions = np.linalg.eigh(root.T @ at_origin.hessian @ root)
    flat = growth * _FLAT > 1
    parts = np.linalg.norm(solver.unmixed(root @ directions[:, flat] / growth[flat] ** 0.5), axis=1)
    parts = parts[data.cuts :].reshape(solver.rank, data.predictors).max(axis=1)
    return solver.work.span.columns[: solver.rank][parts > 1e-3 * parts.max(initial=0)]


def penalise(solver: Solver, subset: Subset) -> LogitFit:
    """Make Firth's fit, which minimises the deviance less log det(information) and is finite."""
    solver.visit(subset)
    # The search runs in coordinates in which the information starts as the identity.
    basis = solver.root

    def visit(position: np.ndarray) -> LogitFit:
        coefficients = solver.origin.copy()
        coefficients[solver.places] += solver.unmixed(basis @ position[:, None])[:, 0]
        return solver.visit(subset, coefficients)

    def objective(position: np.ndarray) -> tuple[float, np.ndarray]:
        if (deviance := visit(position).deviance) == np.inf:
            return np.inf, position
        root = solver.root
        slope = solver.gradient - _determinant_gradient(solver, root) / 2
        return deviance / 2 + np.log(root.diagonal()).sum(), slope @ basis

    with np.errstate(all="ignore"):  # the line search backs away from an overflow
        result = scipy.optimize.minimize(objective, np.zeros(len(basis)), jac=True, tol=1e-7)
    converged = result.jac @ result.hess_inv @ result.jac < 1e-6
    return visit(result.x)._replace(converged=bool(converged))


def _determinant_gradient(solver: Solver, root: np.ndarray) -> np.ndarray:
    """The gradient of log det(Hessian) at the solver's point.

    It is the sum, over the columns of the root, of the gradient's second derivative along each.
    """
    data, work = solver.data, solver.work
    values, cuts, each = work.values[: len(data.y), : solver.rank], data.cuts, data.predictors
    probe = Solver(data, work.span, 0, np.zeros(len(work.coefficients)))
    slopes, pulls = np.zeros_like(work.slope), np.zeros(cuts)
    for direction in root.T:
        move = (values @ direction[cuts:].reshape(-1, each)).T
        for length, factor in (-_NUDGE, 1), (0, -2), (_NUDGE, 1):
            probe.origin[:cuts] = work.position[:cuts] + length * direction[:cuts]
            probe.fit_offset(work.eta + length * move)
            slopes += factor * probe.work.slope
            pulls += factor * probe.work.gradient[:cuts]
    return np.concatenate([pulls, (slopes @ values).T.ravel()]) / _NUDGE**2
