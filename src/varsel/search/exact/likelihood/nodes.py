"""The stack of open nodes, the node in hand, and the sizes at which it can still win."""

from typing import Any, NamedTuple

import numpy as np

from varsel.compiled import step


def record(fields: list[tuple[str, type]]) -> np.dtype:
    """A dtype whose fields are attributes in Python, as they are in compiled code."""
    return np.dtype((np.record, fields))


STATUS = record(
    [
        ("height", np.int64),  # of the stack
        ("nodes", np.int64),
        ("effort", np.float64),  # multiplications, roughly, until the kernel must return
        ("guess", np.bool_),  # whether the next fitted node should look for good models first
        # The node in hand:
        ("least_size", np.int64),  # with none of its free terms
        ("low", np.int64),  # the range of its live sizes
        ("high", np.int64),
        # Its model with all the free terms:
        ("full_size", np.int64),
        ("rank", np.int64),
        ("deviance", np.float64),
        ("lower", np.float64),
        ("converged", np.bool_),
        ("found", np.bool_),  # whether it might join the incumbents
    ]
)


class NodeStack(NamedTuple):
    """The open nodes, one to a row, with the next one last."""

    states: np.ndarray
    bounds: np.ndarray
    """For each size, a lower bound on the deviance."""
    coefficients: np.ndarray
    """Where its fit starts."""


class CurrentNode(NamedTuple):
    """The node in hand. Its coefficients are in `Work`."""

    state: np.ndarray
    bounds: np.ndarray


class Cutoffs(NamedTuple):
    """What a model must satisfy to join the incumbents."""

    limits: np.ndarray
    """The highest deviance at each size. Other threads may lower them at any time."""
    by_size: bool
    fewest: int
    most: int
    implications: np.ndarray
    null_deviance: float
    gap: float
    """How close a fit must be for its bounds to be as good as a converged one's."""


@step
def alive(
    bounds: np.ndarray, least: float, low: int, high: int, cutoffs: Cutoffs
) -> tuple[int, int]:
    """The range within these sizes at which a model could join the incumbents.

    `least` is a further bound, for every size.
    """
    while low <= high and max(bounds[low], least) > cutoffs.limits[low]:
        low += 1
    while low <= high and max(bounds[high], least) > cutoffs.limits[high]:
        high -= 1
    return low, high


@step
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for i in range(min(len(source), len(target))):
        target[i] = source[i]


@step
def push(node: CurrentNode, coefficients: np.ndarray, stack: NodeStack, status: Any) -> int:
    """Put a copy of the node on the stack, and return its row for the caller to alter."""
    top = status.height
    _copy(node.state, stack.states[top])
    _copy(node.bounds, stack.bounds[top])
    _copy(coefficients, stack.coefficients[top])
    status.height += 1
    return top


@step
def pop(node: CurrentNode, coefficients: np.ndarray, stack: NodeStack, status: Any) -> None:
    status.height -= 1
    _copy(stack.states[status.height], node.state)
    _copy(stack.bounds[status.height], node.bounds)
    _copy(stack.coefficients[status.height], coefficients)
