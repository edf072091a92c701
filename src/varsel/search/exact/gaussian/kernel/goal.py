"""What a descent looks for, and where it leaves the models that it finds."""

from typing import Any, NamedTuple

import numpy as np

from varsel.compiled import step
from varsel.search.exact.gaussian.kernel.node import Node, Pointer
from varsel.search.exact.rules import follow_implications
from varsel.search.exact.tree import FREE, IN
from varsel.search.ties import TIE

SETTINGS = np.dtype(
    [
        ("terms", np.int64),  # free at the root
        ("sizes", np.int64),  # how many of the incumbents' sizes can be reached
        ("fewest", np.int64),  # how many of those terms a model may hold
        ("most", np.int64),
        ("widest", np.int64),  # the most columns in a term
        ("in_terms", np.int64),  # sizes count terms, not columns
        ("by_size", np.int64),  # so do the incumbents' sizes, which then do not compete
        ("two_sided", np.int64),  # nodes have a `drops` view; without one, there is no bound
        ("eager", np.int64),  # every find is sure to stand, so it may lower the limits at once
        ("margin", np.float64),  # covers the rounding error of any RSS or bound
        ("floor", np.float64),  # the RSS of a perfect fit
        ("level", np.int64),  # of the top of the stack
        ("stuck", np.int64),  # the descent cannot go on from its root
        ("found", np.int64),
        ("nodes", np.int64),
    ]
)

CAPACITY = 1024
"""How many finds can wait for confirmation. Each is a row: its states, its size, its least RSS."""


class Goal(NamedTuple):
    settings: Any
    limit: Pointer  # for each size, the incumbents' own array, which threads share
    scale: Pointer
    shift: Pointer
    implications: np.ndarray
    finds: Pointer


@step
def narrow(node: Node, goal: Goal) -> bool:
    """Shrink the range of live sizes, and say whether any is left."""
    head, settings = node.head, goal.settings
    room, short = settings.most - head.terms, settings.fewest - head.terms
    if room < 0 or short > head.free_terms:
        return False
    if not settings.two_sided:
        return True
    reach = min(head.span, room + head.span - head.free_terms, room * settings.widest)
    low, high = max(head.low, head.size + max(short, 0)), min(head.high, head.size + reach)
    least = head.rss_all - settings.margin
    while low <= high and max(node.bound[low], least) > goal.limit[low + head.surplus]:
        low += 1
    while low <= high and max(node.bound[high], least) > goal.limit[high + head.surplus]:
        high -= 1
    head.low, head.high = low, high
    return low <= high


@step
def offer(
    node: Node, goal: Goal, rest: int, a: float, b: float, moved: Any, rss: float, volume: float
) -> None:
    """Record the model whose free terms all have the state `rest`, but for a and b (or −1).

    Those have `moved` columns, with the determinant `volume` in their view. With one view the
    margin is for orthogonal columns, and the error grows as a model's columns near dependence.
    """
    head, settings = node.head, goal.settings
    if settings.by_size:
        size = head.terms + head.free_terms * (rest == IN) - rest * ((a >= 0) + (b >= 0))
    else:
        size = head.columns + head.width * (rest == IN) - rest * moved
    error = settings.margin if settings.two_sided else settings.margin / (head.volume * volume)
    doubtful = not (settings.two_sided or volume > 1e-6)
    if settings.found == CAPACITY or (rss - error > goal.limit[size] and not doubtful):
        return
    find, terms = goal.finds[settings.found], 0
    for term in range(settings.terms):
        state = node.state[term]
        if state == FREE:
            state = -rest if term in (a, b) else rest
        find[term] = state
        terms += state == IN
    if (
        not settings.fewest <= terms <= settings.most
        or follow_implications(find, goal.implications) < 0
    ):
        return
    find[settings.terms], find[settings.terms + 1] = size, -np.inf if doubtful else rss - error
    settings.found += 1
    if doubtful or not settings.eager:
        return
    ceiling = max(rss + error, settings.floor)
    if settings.by_size:
        goal.limit[size] = min(goal.limit[size], ceiling * (1 + 2 * TIE))
        return
    key = (goal.scale[size] * ceiling + goal.shift[size]) * (1 + 2 * TIE)
    for k in range(settings.sizes):
        goal.limit[k] = min(goal.limit[k], (key - goal.shift[k]) / goal.scale[k])
