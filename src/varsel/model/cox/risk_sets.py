"""The risk sets of survival data, as merges of smaller sets. docs/survival.md describes them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from varsel.model.logits.arrays import HAZARDS, Data
from varsel.sample import Sample

_NONE = -1
"""In place of a node, the empty set."""


@dataclass(frozen=True, eq=False)
class RiskSets:
    """The distinct times of events are numbered in order, one stratum after another."""

    times: np.ndarray
    strata: np.ndarray
    """The stratum of each of those times."""
    first: np.ndarray
    last: np.ndarray
    """Each row is at risk from the time `first` to the time `last`, both included."""
    events: np.ndarray
    """The rows that end in an event, in order of time."""

    @classmethod
    def of(cls, sample: Sample) -> Self:
        n, starts = len(sample), () if sample.start is None else (sample.start,)
        clock, ticks = distinct(np.concatenate([sample.y, *starts]))
        origin = 0 if sample.strata is None else sample.strata * len(clock)
        stops = origin + ticks[:n]
        events = np.flatnonzero(sample.status == 1)
        events = events[np.argsort(stops[events])]
        keys = stops[events][np.diff(stops[events], prepend=-1) > 0]
        entries = origin + ticks[n:] + 1 if starts else np.broadcast_to(origin, n)
        first, last = _positions(keys, entries), _positions(keys, stops + 1) - 1
        return cls(clock[keys % len(clock)], keys // len(clock), first, last, events)

    @cached_property
    def openings(self) -> np.ndarray:
        """Where each time's events begin among `events`."""
        return np.flatnonzero(np.diff(self.last[self.events], prepend=-1))

    @property
    def tied(self) -> bool:
        return len(self.events) > len(self.times)

    def averaged(self, values: np.ndarray) -> np.ndarray:
        """These values, which have a row for each event, averaged over the events of each time."""
        if not self.tied:
            return values
        sizes = np.diff(self.openings, append=len(self.events))
        return (np.add.reduceat(values, self.openings).T / sizes).T.repeat(sizes, axis=0)

    def nelson_aalen(self, weights: np.ndarray | None) -> np.ndarray:
        """The cumulative hazard that each row has been exposed to, whatever its columns."""
        total = np.append(0, np.cumsum(self.hazard_steps(weights)))
        return total[np.maximum(self.last + 1, self.first)] - total[self.first]

    def hazard_steps(self, weights: np.ndarray | None) -> np.ndarray:
        """At each time, the weight of its events over that of the rows at risk."""
        count, weights = len(self.times), np.ones(len(self.first)) if weights is None else weights
        changes = np.bincount(self.first, weights, count + 1)
        changes -= np.bincount(np.maximum(self.last + 1, self.first), weights, count + 1)
        return np.add.reduceat(weights[self.events], self.openings) / np.cumsum(changes)[:count]

    def least_risks(self, data: Data) -> np.ndarray:
        """For each event, the logarithm of its risk set's risk if only the tied events had any."""
        n, when, nodes = len(data.y), self.last[self.events], data.y[self.events]
        shares = np.append(np.ones(n), data.fractions)[nodes]
        totals = np.bincount(when, data.weights[self.events])[when]
        return np.log(np.where(shares > 0, shares, shares + 1) * totals)

    @cached_property
    def group_of_time(self) -> np.ndarray:
        """Times share a group if some chain of rows at risk links them."""
        at_risk, count = self.first <= self.last, len(self.times)
        opened = np.bincount(self.first[at_risk], minlength=count)
        across = np.cumsum(opened - np.bincount(self.last[at_risk], minlength=count))
        return np.append(0, np.cumsum(across[:-1] == 0))

    def groups(self) -> np.ndarray:
        """The group of each row, or −1 if it is never at risk.

        A column that is constant within the groups has no effect on the likelihood.
        """
        return np.where(self.first <= self.last, self.group_of_time[self.last], -1)

    def likelihood(self, sample: Sample, efron: bool) -> Data:
        """What the kernels need, but for the design."""
        n, events, count = len(sample), self.events, len(self.times)
        weights = np.ones(n) if sample.weights is None else np.array(sample.weights, float)
        when, merger, last = self.last[events], _Merger(n), self.last.copy()
        sizes = np.bincount(when, minlength=count)[when]
        totals = np.bincount(when, weights[events], minlength=count)[when]
        # Efron's method takes a falling share of the tied rows, so those are kept apart.
        tied = (sizes > 1) & efron
        last[events[tied]] -= 1
        sets = merger.cover(self.first, last, self.strata)[when]
        tied_weights = np.zeros(n)
        tied_weights[events] = totals / sizes if efron else weights[events]
        if tied.any():
            opening = np.searchsorted(when[tied], when[tied])
            together = merger.chain(events[tied], when[tied])[opening + sizes[tied] - 1]
            shares = 1 - (np.arange(len(opening)) - opening) / sizes[tied]
            alone = sets[tied] == _NONE  # then the tied rows are merged with less than none of them
            rest = np.where(alone, together, sets[tied])
            sets[tied] = merger.merge(rest, together, shares - alone)
        y = np.full(n, -1)
        y[events] = sets
        offset = np.log(weights) + (0 if sample.offset is None else sample.offset)
        merges, fractions = merger.finish()
        data = Data(
            HAZARDS,
            np.zeros((n, 1)),
            y,
            weights,
            offset[None],
            totals=np.bincount(sets, tied_weights[events], n + len(merges)).astype(float),
            merges=merges,
            fractions=fractions,
            tied_weights=tied_weights,
        )
        least = tied_weights[events] @ self.least_risks(data)
        return data._replace(least_loss=float(least - weights[events] @ np.log(weights[events])))


def distinct(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct values, ascending, and the place of each value among them.

    Values that differ only by rounding, as 0.1 + 0.2 and 0.3 do, are the same.
    """
    order = np.argsort(values)
    ordered = values[order]
    new = np.diff(ordered, prepend=-np.inf) > 1e-13 * np.abs(ordered)
    places = np.empty(len(values), np.int64)
    places[order] = np.cumsum(new) - 1
    return ordered[new], places


def _positions(keys: np.ndarray, values: np.ndarray) -> np.ndarray:
    """How many of the ascending keys are below each value."""
    if (limit := int(values.max(initial=0))) > 8 * len(values):
        return np.searchsorted(keys, values)
    # Counting is several times as fast as a search on many rows.
    return np.cumsum(np.bincount(keys + 1, minlength=limit + 1))[values]


class _Merger:
    """Makes nodes, which are numbered from the single rows on."""

    def __init__(self, rows: int) -> None:
        self._rows = self._count = rows
        self._parts = [(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0))]

    def merge(self, left: np.ndarray, right: np.ndarray, fractions: np.ndarray) -> np.ndarray:
        """A new node for each pair."""
        self._parts.append((left, right, fractions))
        self._count += len(left)
        return np.arange(self._count - len(left), self._count)

    def chain(self, rows: np.ndarray, groups: np.ndarray) -> np.ndarray:
        """For each row, the node of it and all before it in its run of equal `groups`."""
        follows = np.flatnonzero(groups[1:] == groups[:-1]) + 1
        nodes = rows.copy()
        nodes[follows] = self._count + np.arange(len(follows))
        self.merge(nodes[follows - 1], rows[follows], np.ones(len(follows)))
        return nodes

    def cover(self, first: np.ndarray, last: np.ndarray, strata: np.ndarray) -> np.ndarray:
        """For each time, the node of the rows whose range holds it.

        Ranges that share an end are nested, and make a chain. A range that does not start with
        its stratum is cut at its roundest time, so that each half shares an end with many others.
        """
        count, rows = len(strata), np.flatnonzero(first <= last)
        late = np.append(False, strata[1:] == strata[:-1])[first[rows]]
        sets = self._nested(rows[~late], last, strata)
        rows, pieces = rows[late], []
        levels = np.frexp(first[rows] ^ last[rows])[1]
        for level in np.unique(levels).tolist():
            some, blocks = rows[levels == level], np.arange(count) >> max(level - 1, 0)
            piece = self._nested(some, last, blocks)
            if level:  # the halves lie in blocks of different parity
                mirrored = self._nested(some, count - 1 - first, blocks[::-1])
                piece = np.maximum(piece, mirrored[::-1])
            pieces.append(piece)
        for piece in sorted(pieces, key=lambda piece: np.count_nonzero(np.diff(piece))):
            both = np.flatnonzero((sets != _NONE) & (piece != _NONE))
            new = (np.diff(sets[both], prepend=_NONE) != 0) | (
                np.diff(piece[both], prepend=_NONE) != 0
            )
            joined = self.merge(sets[both[new]], piece[both[new]], np.ones(np.count_nonzero(new)))
            sets = np.maximum(sets, piece)
            sets[both] = joined[np.cumsum(new) - 1]
        return sets

    def _nested(self, rows: np.ndarray, last: np.ndarray, blocks: np.ndarray) -> np.ndarray:
        """As `cover`, for rows whose ranges start where the block of their last time does."""
        if not len(rows):
            return np.full(len(blocks), _NONE)
        rows = rows[np.argsort(-last[rows])]
        own = blocks[last[rows]]
        nodes = self.chain(rows, own)
        newest = np.cumsum(np.bincount(last[rows], minlength=len(blocks))[::-1])[::-1] - 1
        return np.where((newest >= 0) & (own[newest] == blocks), nodes[newest], _NONE)

    def finish(self) -> tuple[np.ndarray, np.ndarray]:
        """The merges and their fractions. A node that only the next one uses gives it its home."""
        left, right, fractions = (np.concatenate(each) for each in zip(*self._parts, strict=True))
        uses = np.bincount(np.concatenate([left, right]), minlength=self._count)
        inherits = (left == np.arange(self._rows, self._count) - 1) & (uses[left] == 1)
        inherits[:1] = False
        homes = np.append(np.arange(self._rows), self._rows - 1 + np.cumsum(~inherits))
        own = homes[self._rows :]
        return np.column_stack([left, right, homes[left], homes[right], own]), fractions
