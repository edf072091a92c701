"""The stack of open nodes, the node in hand, and the sizes at which it can still win."""

from typing import Any, NamedTuple

import numpy as np

from varsel.compiled import step
from varsel.compiled.lanes import view
from varsel.model.glm.span import Span, begin, include
from varsel.search.exact.rules import FREE, IN, OUT, follow_implications

DEAD, HALVE, FIT = range(3)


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
        ("fading", np.float64),  # how far it is from quadratic, for each unit of deviance
        ("converged", np.bool_),
        ("found", np.bool_),  # whether it might join the incumbents
        ("handed", np.bool_),  # whether the node waits for Python to try the Gaussian tree on it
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


@step
def gather(span: Span, state: np.ndarray, with_free: float) -> tuple[int, int]:
    """Take the fixed terms, and the free ones too unless `with_free` is 0. Returns count, rank."""
    count, rank = 0, begin(span)
    for term in range(len(state)):
        if state[term] == IN or (with_free and state[term] == FREE):
            count, rank = count + 1, include(span, rank, term)
    return count, rank


@step
def plan(span: Span, node: CurrentNode, cutoffs: Cutoffs, status: Any) -> int:
    """Apply the rules and the limits to a node, and say what to do with what is left."""
    state = node.state
    if follow_implications(view(state), cutoffs.implications) < 0:
        return DEAD
    for term in range(len(state)):
        state[term] = np.sign(state[term])
    fixed, rank = gather(span, state, 0.0)
    size = fixed if cutoffs.by_size else rank
    low, high = alive(node.bounds, 0.0, size, len(cutoffs.limits) - 1, cutoffs)
    if low > high or fixed > cutoffs.most:
        return DEAD
    status.least_size, status.low, status.high = size, low, high

    free, width = 0, rank
    for term in range(len(state)):
        if state[term] != FREE:
            continue
        added = span.starts[term + 1] - span.starts[term]
        if cutoffs.by_size:
            too_large = size == high
        else:
            too_large = size + added > high and include(span, rank, term) > high
        status.effort -= (
            0 if span.plain or size + added <= high else 8 * span.triangle.shape[1] * rank
        )
        if too_large or fixed == cutoffs.most:
            state[term] = OUT
        else:
            free, width = free + 1, width + added
    if fixed + free < cutoffs.fewest or (fixed + free if cutoffs.by_size else width) < low:
        return DEAD
    room = min(high - size, cutoffs.most - fixed)
    return HALVE if free and (width >= span.rows or _few(free, room, rank, width)) else FIT


@step
def _few(free: int, room: int, rank: int, width: int) -> bool:
    """Whether fitting every small model costs less than bounding them by the large one."""
    effort = (rank + room + 6.0) ** 2
    for k in range(min(room, free)):
        effort *= max((free - k) / (k + 1), 2.0)
    return effort < (width + 6.0) ** 2


@step
def halve(coefficients: np.ndarray, node: CurrentNode, stack: NodeStack, status: Any) -> None:
    """Branch on one term, with no fit."""
    term = 0
    while node.state[term] != FREE:
        term += 1
    for state in (OUT, IN):
        stack.states[push(node, coefficients, stack, status), term] = state


@step
def wanted(count: int, rank: int, cutoffs: Cutoffs, status: Any) -> tuple[float, float]:
    """The highest limit of the node's sizes, and that of its largest model or else −1."""
    size = count if cutoffs.by_size else rank
    status.full_size, status.rank, status.high = size, rank, min(status.high, size)
    cutoff = -1.0
    for other in range(status.low, status.high + 1):
        cutoff = max(cutoff, cutoffs.limits[other])
    allowed = size == status.high and cutoffs.fewest <= count <= cutoffs.most
    return cutoff, cutoffs.limits[size] if allowed else -1.0


@step
def record_fit(
    deviance: float,
    lower: float,
    converged: bool,
    own: float,
    node: CurrentNode,
    cutoffs: Cutoffs,
    status: Any,
) -> bool:
    """Raise the node's bounds to its largest model's, and say whether any size still lives."""
    status.deviance, status.lower = deviance, lower
    status.converged, status.found = converged, lower <= own
    for size in range(len(cutoffs.limits)):
        # Never quite zero, so that perfect fits of one size are not all visited for their ties.
        least = max(node.bounds[size], lower, 1e-300)
        node.bounds[size] = least if status.low <= size <= status.high else np.inf
    status.low, status.high = alive(node.bounds, 0.0, status.low, status.high, cutoffs)
    return status.low <= status.high


@step
def insert_by_strength(entries: np.ndarray, order: np.ndarray, count: int, price: float) -> None:
    """Sort the entry after the first `count` in among them, with the strongest term first.

    A wide term comes early, since keeping it uses up the sizes that are left.
    """
    position, strength = count, entries[count].wald + price * entries[count].units
    while position > 0:
        rival = entries[order[position - 1]]
        if rival.wald + price * rival.units >= strength:
            break
        order[position] = order[position - 1]
        position -= 1
    order[position] = count


@step
def price_of_size(cutoffs: Cutoffs, status: Any) -> float:
    """The deviance that one more unit of size must save, around the node's live sizes."""
    low = status.low
    high = max(status.high, min(low + 1, len(cutoffs.limits) - 1))
    saving = cutoffs.limits[low] - max(cutoffs.limits[high], status.lower)
    return max(saving, 0.0) / max(high - low, 1)
