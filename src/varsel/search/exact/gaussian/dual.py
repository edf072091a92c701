"""The dual bound on the cost of dropping any set of a given size.

With P = I − V positive semidefinite, any vector s, and h = β + P·s, dropping a set costs at least
the sum of its prices h², less the charge s'P·s. So one sort bounds every size. Any s is valid, and
the steps that improve it only make the bound stronger.
"""

import numpy as np

from varsel.compiled import step
from varsel.compiled.lanes import blocks, spread, total, where
from varsel.search.exact.gaussian.leaves import Goal
from varsel.search.exact.gaussian.node import TO_DROP, TO_FIX, Node, Pointer, pool

# Rows of the scratch memory. H outlives the bound, for the choice of a branch.
H, _PRICE, _SUMS, _RANK, _ORDERED, _SLACK = range(6)

_TARGETS = 3  # sizes to attack at one node
_STEPS = 2  # for each of them
# How far one step moves the shares, s and the cutoff. These affect only the speed.
_SHARE_RATE, _DUAL_RATE, _CUTOFF_RATE = 1.5, 1.2, 0.3


@step
def raise_bounds(node: Node, goal: Goal, scratch: Pointer) -> bool:
    """Raise the live sizes' bounds, hardest first. True if that marks some terms to move."""
    head = node.head
    price, ordered, slack = scratch[_PRICE], scratch[_ORDERED], scratch[_SLACK]
    # From here on a size is known by its number of drops, m.
    full, least = head.size + head.span, head.rss_all - goal.settings.margin
    first, last, top = full - head.high, full - head.low, full + head.surplus
    charge = _set_prices(node, scratch)
    for _ in range(_TARGETS):
        target, widest_gap = last, -1.0
        for m in range(first, last + 1):
            gap = goal.limit[top - m] - node.bound[full - m]
            if gap > widest_gap:
                target, widest_gap = m, gap
        if widest_gap < 0:
            return False
        need = goal.limit[top - target] - least
        if not head.cutoff > 0:
            head.cutoff = need / target + 1e-300
        for _ in range(_STEPS):
            if not _step_dual(node, target, need + charge, scratch):
                break
            charge = _set_prices(node, scratch)
        _sort_prices(node, scratch)
        cost = least - charge
        for m in range(1, last + 1):
            cost += ordered[m - 1]
            slack[m] = goal.limit[top - m] - cost
            if m >= first and cost > node.bound[full - m]:
                node.bound[full - m] = cost
        head.cutoff = 0.5 * head.cutoff + 0.25 * (ordered[target - 1] + ordered[target])
        if slack[target] >= 0:
            break
    # A term must stay if dropping it would kill every live size, and must go if keeping it would.
    keep, lose = 0.0, np.inf
    for m in range(first, last + 1):
        if node.bound[full - m] <= goal.limit[top - m]:
            keep = max(keep, ordered[m - 1] + slack[m])
            lose = min(lose, ordered[m] - slack[m])
    marked = False
    for i in range(head.width):
        if price[i] > keep or price[i] < lose:
            node.state[int(node.term[i])] = TO_FIX if price[i] > keep else TO_DROP
            marked = True
    return marked


@step
def _set_prices(node: Node, scratch: Pointer) -> float:
    """Compute h and the prices from s, and return the charge."""
    width, drops, s = node.head.width, node.drops, node.dual
    h, price, charge = scratch[H], scratch[_PRICE], spread(0)
    for j in blocks(width):
        # Four sums hide the latency. Past the width s is zero, so any row will do.
        a = b = c = d = spread(0)
        for i in range(0, width, 4):
            a += s[i] * drops[i][j]
            b += s[i + 1] * drops[min(i + 1, width - 1)][j]
            c += s[i + 2] * drops[min(i + 2, width - 1)][j]
            d += s[i + 3] * drops[min(i + 3, width - 1)][j]
        pushed = s[j] - ((a + b) + (c + d))
        h[j] = where(node.weight[j] > 0, drops[-1][j] + pushed, 0)
        price[j] = h[j] * h[j]
        charge += s[j] * pushed
    pool(node, price, scratch[_SUMS])
    return total(charge)


@step
def _step_dual(node: Node, target: int, need: float, scratch: Pointer) -> bool:
    """Move s towards the best bound for `target` drops, unless their prices already meet `need`.

    At the best s, columns priced below the cutoff have share 1, those above have share 0, the
    shares sum to the target, and s = share × h.
    """
    head, cutoff, h, price = node.head, node.head.cutoff, scratch[H], scratch[_PRICE]
    capped = dropped = undecided = spread(0)
    for j in blocks(head.width):
        capped += min(price[j], cutoff) * node.unit[j]
    if total(capped) - cutoff * (head.span - target) > need:
        return False
    for j in blocks(head.width):
        share = node.share[j] + _SHARE_RATE * (cutoff - price[j]) / (cutoff + price[j])
        node.share[j] = share = where(node.weight[j] > 0, min(max(share, 0), 1), 0)
        node.dual[j] += _DUAL_RATE * (share * h[j] - node.dual[j])
        dropped += share * node.unit[j]
        undecided += share * (1 - share) * node.unit[j]
    shortfall = (target - total(dropped)) / (2 + 4 * total(undecided))
    head.cutoff *= 1 + min(max(_CUTOFF_RATE * shortfall, -0.3), 0.4)
    return True


@step
def _sort_prices(node: Node, scratch: Pointer) -> None:
    """One price for each unit of size, in ascending order, ranked by counting with no branches."""
    width, price = node.head.width, scratch[_PRICE]
    counted, rank, ordered = scratch[_SUMS], scratch[_RANK], scratch[_ORDERED]
    for j in blocks(width):
        counted[j] = where(node.unit[j] > 0, price[j], np.inf)
        ordered[j] = spread(0)
    for j in blocks(width):
        mine, even, odd = counted[j], spread(0), spread(0)
        for i in range(0, width, 2):
            even = where(mine > counted[i], even + 1, even)
            odd = where(mine > counted[i + 1], odd + 1, odd)
        rank[j] = even + odd
    for i in range(width):
        ordered[int(rank[i])] = counted[i]
    for i in range(1, width):  # equal prices share a rank, and leave gaps
        ordered[i] = max(ordered[i], ordered[i - 1])
