"""What a descent looks for, and the closed-form leaves in which it finds models.

A leaf is at most two moves from "none in" or "all in". The state `rest` picks the side: OUT adds to
"none in", and IN drops from "all in". As a number it is the direction in which a move changes RSS.
"""

from typing import Any, NamedTuple

import numpy as np

from varsel.compiled import step
from varsel.compiled.lanes import anywhere, blocks, columns, view
from varsel.search.exact.gaussian.node import Node, Pointer, pivot
from varsel.search.exact.rules import FREE, IN, OUT, follow_implications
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
        ("enough", np.int64),  # the descent pauses when it has this many finds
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
        size = head.terms + head.free_terms * (rest == IN) - rest * (int(a >= 0) + int(b >= 0))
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


@step
def settle_leaves(node: Node, goal: Goal, scratch: Pointer) -> bool:
    """Offer the good leaves, and say whether that finishes the node.

    If the finds overflow, their sizes stay alive, and smaller nodes will meet them again.
    """
    head, settings = node.head, goal.settings
    single = head.width == head.free_terms
    deepest = 2 if single else 1
    room = min(settings.most - head.terms, head.free_terms)
    ends_here = room <= deepest
    for moves in range(room + 1 if ends_here else (deepest + 1) * settings.two_sided):
        for rest in range(-1, 0 if ends_here else 2, 2):
            size = head.size + moves if rest == OUT else head.size + head.span - moves
            # When sizes count columns, one move of a factor is not one size.
            one_size = single or settings.in_terms or moves == 0
            if not ends_here and not one_size:
                continue
            limit = goal.limit[size + head.surplus]
            alive = head.low <= size <= head.high and node.bound[size] <= limit
            if settings.two_sided and one_size and not alive:
                continue
            matrix, rss = (node.adds, head.rss_none) if rest == OUT else (node.drops, head.rss_all)
            if moves == 0:
                offer(node, goal, rest, -1.0, -1.0, moves, rss, 1.0)
            elif moves == 1:
                _scan_terms(node, goal, matrix, rss, rest, scratch)
            else:
                _scan_pairs(node, goal, matrix, rss, rest, size + head.surplus, scratch[0])
            if settings.found < CAPACITY and one_size and settings.two_sided:
                node.bound[size] = np.inf
    return ends_here and settings.found < CAPACITY


@step
def _scan_terms(
    node: Node, goal: Goal, matrix: Pointer, rss: float, rest: int, scratch: Pointer
) -> None:
    """Each free term in turn, by pivoting on a copy of its block."""
    width, block = node.head.width, view(scratch, 5)
    latest, earlier, members, line = scratch[0], scratch[1], scratch[2], scratch[3]
    for i in range(width):
        latest[int(node.term[i])] = -1
    for i in range(width):
        earlier[i], latest[int(node.term[i])] = latest[int(node.term[i])], i
    for i in range(width):
        count, member = 0, i if latest[int(node.term[i])] == i else -1
        while member >= 0:
            members[count], member = member, int(earlier[member])
            count += 1
        if count == 0:
            continue
        for a in range(count):
            block[-1][a] = matrix[-1][int(members[a])]
            for b in range(count):
                block[a][b] = matrix[int(members[a])][int(members[b])]
        change, volume = 0.0, 1.0
        for last in range(count - 1, 0, -1):
            volume *= max(block[last][last], 0.0)
            change += pivot(block, last, last + 1, line)
        volume *= max(block[0][0], 0.0)
        change += block[-1][0] * block[-1][0] / block[0][0]
        offer(node, goal, rest, node.term[i], -1.0, count, rss + rest * change, volume)


@step
def _scan_pairs(
    node: Node, goal: Goal, matrix: Pointer, rss: float, rest: int, size: int, diagonal: Pointer
) -> None:
    """After move i, move j changes the RSS by left² / pivot. That is tested with no division."""
    head, settings, cross = node.head, goal.settings, matrix[-1]
    margin = settings.margin if settings.two_sided else 0.0
    fuzz = 0.0 if settings.two_sided else settings.margin / head.volume
    for i in range(head.width):
        diagonal[i] = matrix[i][i]
    for i in range(1, head.width):
        row, inverse = matrix[i], 1 / max(diagonal[i], 1e-100)
        slope = cross[i] * inverse
        after = rss + rest * slope * cross[i]
        spare = goal.limit[size] + margin - after
        hit = False
        for j in blocks(i):
            lefts, pivots = cross[j] - slope * row[j], diagonal[j] - inverse * row[j] * row[j]
            good = spare * max(pivots, 0) + fuzz * inverse >= rest * lefts * lefts
            hit |= anywhere(good & (columns(j) < i))
        for k in range(i if hit else 0):
            left, volume = cross[k] - slope * row[k], diagonal[k] * diagonal[i] - row[k] * row[k]
            reached = after + rest * left * left * diagonal[i] / volume
            offer(node, goal, rest, node.term[i], node.term[k], np.int64(2), reached, volume)
