"""The depth-first loop. It keeps its own stack, so that it can pause after any node."""

import numpy as np

from varsel.compiled import kernel, step
from varsel.compiled.lanes import view
from varsel.search.exact.gaussian.diagonal import tighten_diagonal, worth_tightening
from varsel.search.exact.gaussian.dual import H, raise_bounds
from varsel.search.exact.gaussian.leaves import Goal, narrow, settle_leaves
from varsel.search.exact.gaussian.node import (
    TO_DROP,
    TO_FIX,
    VECTORS,
    Node,
    Pointer,
    copy_rows,
    make_moves,
    node_at,
    pool,
)
from varsel.search.exact.rules import follow_implications

# How far branching leans towards collinear terms, and towards those that gain much when added.
_PULL, _GAIN, _BOTH = 0.25, 0.15, 2.5


@kernel
def descend(
    records: np.ndarray, heads: np.ndarray, stack: np.ndarray, scratch_memory: np.ndarray,
    limit: np.ndarray, scale: np.ndarray, shift: np.ndarray, implications: np.ndarray,
    finds: np.ndarray, budget: int,
) -> None:  # fmt: skip
    """Work on the stack until it is empty or stuck, the finds pile up, or the budget is spent."""
    settings, scratch = records[0], view(scratch_memory)
    goal = Goal(settings, view(limit), view(scale), view(shift), implications, view(finds))
    while settings.level >= 0 and budget > 0 and settings.found < settings.enough:
        node = node_at(heads, stack, settings.level)
        head = node.head
        settings.nodes += 1
        budget -= (head.width + 8) * (head.width + 8)

        if follow_implications(node.state, implications) < 0:
            settings.level -= 1
            continue
        make_moves(node, settings, scratch[0])
        if not (settings.two_sided or head.volume > 1e-6 or head.terms > settings.most):
            settings.stuck = True
            return
        if not narrow(node, goal) or settle_leaves(node, goal, scratch) or not narrow(node, goal):
            settings.level -= 1
            continue
        if _drop_inflated(node):
            continue

        bounded = settings.two_sided != 0 and not head.greedy
        if bounded:
            if worth_tightening(node):
                tighten_diagonal(node, scratch)
                budget -= head.width * head.width * head.width // 16
            marked = raise_bounds(node, goal, scratch)
            if not narrow(node, goal):
                settings.level -= 1
                continue
            if marked:
                continue

        term = _choose(node, bounded, scratch)
        if head.greedy:
            node.state[term] = head.greedy
        elif settings.level + 1 == len(heads):
            settings.stuck = True
            return
        else:
            settings.level += 1
            heads[settings.level] = head
            child = node_at(heads, stack, settings.level)
            copy_rows(node.rows, child.rows, 0, VECTORS, max(settings.sizes, head.width))
            copy_rows(node.adds, child.adds, -1, head.width, head.width)
            copy_rows(node.drops, child.drops, -1, head.width, head.width)
            child.state[term], node.state[term] = TO_FIX, TO_DROP


@step
def _drop_inflated(node: Node) -> bool:
    """Mark the terms that the fixed ones already explain too well for the limit on VIFs."""
    marked = False
    for i in range(node.head.width):
        if node.adds[i][i] < node.least[i]:
            node.state[int(node.term[i])], marked = TO_DROP, True
    return marked


@step
def _choose(node: Node, bounded: bool, scratch: Pointer) -> int:
    """The term to move next.

    A greedy path takes the best single move. The tree takes the term that is dearest to drop in
    the relaxation. It leans towards collinear terms, since settling those tightens D for the rest,
    and towards wide ones, which leave smaller nodes. It also counts what a term gains when it is
    added, which shows up a group that matters although each of its members is cheap to drop.
    """
    width, score = node.head.width, scratch[H]
    backward = node.head.greedy == TO_DROP
    for i in range(width):
        gain = node.adds[-1][i] * node.adds[-1][i] / max(node.adds[i][i], 1e-100)
        s = node.dual[i]
        effect = abs(score[i] - s) + _PULL * abs(s) if bounded else node.drops[-1][i]
        cost = effect * effect / max(node.drops[i][i], 1e-100)
        if bounded:
            score[i] = cost + _GAIN * gain + _BOTH * np.sqrt(gain * cost)
        else:
            score[i] = cost if backward else gain
    pool(node, score, scratch[H + 1])
    for i in range(width if bounded and width > node.head.free_terms else 0):
        score[i] /= node.weight[i] * node.weight[i] * np.sqrt(node.weight[i])
    best, direction = 0, -1.0 if backward else 1.0
    for i in range(1, width):
        if direction * score[i] > direction * score[best]:
            best = i
    return int(node.term[best])
