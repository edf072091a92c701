"""From a root to a descent that is ready to run."""

from itertools import pairwise
from typing import Any

import numpy as np

from varsel.search.exact.gaussian.descent import RESUMED, Descent
from varsel.search.exact.gaussian.kernel import node
from varsel.search.exact.gaussian.root import Root
from varsel.search.exact.gaussian.views import fill_adds, fill_drops
from varsel.search.exact.incumbents import Incumbents
from varsel.search.exact.tree import FREE, IN, Task


def launch(
    task: Task, root: Root, incumbents: Incumbents, margin: float, two_sided: bool
) -> Descent:
    """In a search by size, a free term with no column gets one that explains nothing."""
    terms, fixed = np.flatnonzero(task.state == FREE), int(np.sum(task.state == IN))
    counts = np.bincount(root.owner, minlength=len(task.state))
    idle = terms[counts[terms] == 0]
    owner = np.concatenate([root.owner, idle])
    width, widest = len(owner), int(counts.max())
    first, reach = (fixed, len(terms)) if incumbents.by_size else (root.rank, width)
    sizes = slice(first, first + reach + 1)
    descent = Descent.allocate(task, terms, sizes, _implications(incumbents, terms, idle), width)

    rows = descent.stack[0]
    adds, drops = rows[node.VECTORS : -width - 1], rows[-width - 1 :]
    fill_adds(adds, root)
    if two_sided:
        fill_drops(drops, root)

    fewest, most = (count - fixed for count in incumbents.term_range(task.bounds))
    in_terms = incumbents.by_size or (
        two_sided and most < len(terms) < width and _size_binds(drops, root, incumbents, most)
    )
    span = len(terms) if in_terms else width
    bounds = task.bounds[sizes]
    rows[node.BOUND, : span + 1] = bounds if span == reach else bounds.min()
    rows[node.TERM, :width] = np.searchsorted(terms, owner)
    rows[node.UNIT, :width] = np.diff(owner, prepend=-1) != 0 if span < width else 1
    rows[node.WEIGHT, :width] = 1 if in_terms else 1 / counts[owner]
    rows[node.LEAST, :width] = _least_pivots(root, incumbents, owner)
    rows[node.SHARE, :width] = 0.5
    _assign(
        descent.heads[0],
        width=width,
        span=span,
        high=span,
        rss_none=root.rss_none,
        rss_all=root.rss_all,
        volume=1,
    )
    _assign(
        descent.settings[0],
        terms=len(terms),
        sizes=reach + 1,
        fewest=fewest,
        most=most,
        widest=1 if in_terms else widest,
        in_terms=in_terms,
        by_size=incumbents.by_size,
        two_sided=two_sided,
        # A model with no residual degrees of freedom would not stand.
        eager=incumbents.winner_takes_all
        and root.rank + min(width, most * widest) < incumbents.problem.n,
        margin=margin,
        floor=root.floor,
    )
    # Greedy paths go first, so that the tree has good models to beat.
    greedy = (node.TO_FIX, node.TO_DROP) if two_sided and task.hint != RESUMED else ()
    for level, move in enumerate(greedy, 1):
        descent.stack[level], descent.heads[level] = rows, descent.heads[0]
        descent.heads["greedy"][level], descent.settings["level"] = move, level
    return descent


def _assign(record: Any, **fields: float) -> None:
    for name, value in fields.items():
        record[name] = value


def _size_binds(drops: np.ndarray, root: Root, incumbents: Incumbents, room: int) -> bool:
    """Whether more terms earn their penalty than there is room for.

    The bound then does better to count terms, and to take one column for each as the least penalty.
    """
    full = root.rank + len(root.owner)
    scale, shift = incumbents.scale[: full + 1], incumbents.shift[: full + 1]
    if (scale[1:] < scale[:-1]).any() or (shift[1:] < shift[:-1]).any():
        return False
    costs = np.bincount(root.owner, drops[0, : len(root.owner)] ** 2 / drops[1:].diagonal())
    without = full - np.bincount(root.owner)
    keys = scale[without] * (root.rss_all + costs) + shift[without]
    return int(np.sum(keys > scale[full] * root.rss_all + shift[full])) > 0.8 * room


def _implications(incumbents: Incumbents, terms: np.ndarray, idle: np.ndarray) -> np.ndarray:
    """The rules among these terms, by their positions."""
    rules = incumbents.rules.implications
    if len(idle) > 1 and incumbents.top == 1 and incumbents.rules.only_marginality:
        # Such terms are interchangeable, and ties take them in order of name.
        idle = np.setdiff1d(idle, rules[:, ::2])
        idle = idle[np.argsort(incumbents.problem.terms.tie_rank[idle])]
        chain = np.array([(b, IN, a, IN) for a, b in pairwise(idle)], np.int64)
        rules = np.vstack([rules, chain.reshape(-1, 4)])
    if len(rules):
        rules = rules[np.isin(rules[:, ::2], terms).all(axis=1)]
        rules[:, ::2] = np.searchsorted(terms, rules[:, ::2])
    return rules


def _least_pivots(root: Root, incumbents: Incumbents, owner: np.ndarray) -> np.ndarray | float:
    if incumbents.rules.max_vif is None:
        return -np.inf
    least = np.full(len(owner), np.inf)
    least[: len(root.owner)] = (1 - 1e-6) / (incumbents.rules.max_vif * root.lengths**2)
    return np.where(np.diff(incumbents.problem.terms.starts)[owner] == 1, least, -np.inf)
