"""Which rows train a model and which test it."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from varsel.errors import InputError
from varsel.sample import Sample

DEFAULT_FOLDS = 10


class Split(NamedTuple):
    """Ascending row numbers."""

    train: np.ndarray
    test: np.ndarray


@runtime_checkable
class Splitter(Protocol):
    """A cross-validator of scikit-learn's."""

    def split(self, X: Any, y: Any, groups: Any) -> Iterator[tuple[np.ndarray, np.ndarray]]: ...

    def get_n_splits(self) -> int: ...


def splits_of(
    sample: Sample,
    folds: Any,
    seed: int = 0,
    gap: int | None = None,
    groups: np.ndarray | None = None,
) -> list[Split]:
    """The splits that a user's `folds` stands for. A `gap` says that the rows are in time order.

    `folds` is a number, a splitter, or what `own_folds` gives. The rows of each of the `groups`,
    which by default are the sample's, stay together in random folds.
    """
    n, groups = len(sample), sample.groups if groups is None else groups
    if isinstance(folds, int):
        return k_fold(n, folds, seed, groups) if gap is None else time_ordered(n, folds, gap)
    if isinstance(folds, Splitter):
        pairs, places = _from_splitter(folds, sample, groups), np.arange(n)
    else:
        pairs, places = folds, np.arange(n) if sample.places is None else sample.places
    parts = ([np.flatnonzero(np.isin(places, rows)) for rows in pair] for pair in pairs)
    splits = [Split(train, test) for train, test in parts if len(train) and len(test)]
    if len(splits) < 2:
        raise InputError("`folds` must part the rows in use into at least two folds.")
    return splits


def own_folds(folds: Any, rows: int) -> Any:
    """A label for each row of the table, or pairs of training and test rows, as checked splits.

    A number or a splitter stays as it is.
    """
    if isinstance(folds, int | Splitter):
        return folds
    given = list(folds)
    if not any(isinstance(each, Iterable) and not isinstance(each, str) for each in given):
        if len(given) != rows:
            raise InputError(f"`folds` has {len(given):,} labels for the table's {rows:,} rows.")
        codes: dict[object, int] = {}
        labels = np.array([codes.setdefault(str(label), len(codes)) for label in given])
        if gaps := codes.keys() & {"nan", "None", "<NA>", "NaT"}:
            row = min(np.argmax(labels == codes[gap]) for gap in gaps)
            raise InputError(f"`folds` has no label for row {row + 1:,}. Give every row a fold.")
        return _by_label(labels, len(codes))
    try:
        splits = [
            Split(*(np.unique(np.arange(rows)[np.asarray(p)]) for p in pair)) for pair in given
        ]
    except (IndexError, TypeError):
        raise InputError(
            "`folds` must be a number, a label for each row, a splitter, or pairs of training and "
            f"test rows that are numbered from 0 to {rows - 1:,}."
        ) from None
    if any(np.intersect1d(*split).size for split in splits):
        raise InputError("In `folds`, a row is both trained on and tested. Keep them apart.")
    return splits


def fold_labels(start: int, stop: int, folds: int = DEFAULT_FOLDS, seed: int = 0) -> np.ndarray:
    """The fold of rows start to stop.

    Each run of `folds` rows is dealt out at random, one to a fold. So folds are balanced, and
    a row's fold is the same whether the rows come all at once or in chunks.
    """
    first, last = start // folds, -(-stop // folds)
    stream = np.random.Generator(np.random.PCG64(seed).advance(first * folds))
    labels = stream.random((last - first, folds)).argsort(axis=1).ravel()
    return labels[start - first * folds :][: stop - start]


def k_fold(
    n: int, folds: int = DEFAULT_FOLDS, seed: int = 0, groups: np.ndarray | None = None
) -> list[Split]:
    """Random folds. Rows with the same value in `groups` stay together."""
    if groups is None:
        _check_count(folds, n, "rows")
        labels = fold_labels(0, n, folds, seed)
    else:
        names, group_of = np.unique(groups, return_inverse=True)
        _check_count(folds, len(names), "groups")
        labels = fold_labels(0, len(names), folds, seed)[group_of]
    return _by_label(labels, folds)


def time_ordered(n: int, folds: int = DEFAULT_FOLDS, gap: int = 0) -> list[Split]:
    """The later half of the rows in consecutive blocks, each predicted from the rows before it.

    The last `gap` rows before a block are not used: with a lead of h, the responses of h − 1
    of them are not yet known when the block begins.
    """
    later = np.arange(n // 2, n)
    _check_count(folds, len(later), "rows in the later half")
    return [_after_the_past(block, gap) for block in np.array_split(later, folds)]


def hold_out(
    n: int,
    share: float,
    seed: int = 0,
    ordered: bool = False,
    gap: int = 0,
    groups: np.ndarray | None = None,
) -> Split:
    """Test on this share of the rows: the last ones if `ordered`, else random rows or `groups`."""
    if groups is not None and not ordered:
        names, group_of = np.unique(groups, return_inverse=True)
        held = np.isin(group_of, hold_out(len(names), share, seed).test)
        return Split(np.flatnonzero(~held), np.flatnonzero(held))
    if not 0 < share < 1:
        raise InputError(f"The share of rows to hold out must lie between 0 and 1, not {share}.")
    kept = n - max(round(share * n), 1)
    if kept < 2:
        raise InputError(f"Holding out {share} of {n} rows leaves too few to fit. Hold out fewer.")
    if ordered:
        return _after_the_past(np.arange(kept, n), gap)
    rows = np.random.default_rng(seed).permutation(n)
    return Split(np.sort(rows[:kept]), np.sort(rows[kept:]))


def _by_label(labels: np.ndarray, folds: int) -> list[Split]:
    return [Split(np.flatnonzero(labels != f), np.flatnonzero(labels == f)) for f in range(folds)]


def _from_splitter(splitter: Splitter, sample: Sample, groups: np.ndarray | None) -> list[Split]:
    try:
        pairs = list(splitter.split(sample.x, sample.y, groups))
    except ValueError as error:
        raise InputError(
            f"`folds` could not split the {len(sample):,} rows in use, whose groups are the "
            f"`cluster` of the ModelSpace: {error}"
        ) from None
    return own_folds(pairs, len(sample))


def _after_the_past(test: np.ndarray, gap: int) -> Split:
    if test[0] - gap < 2:
        raise InputError("Too few early rows to predict the later ones from. Use a shorter lead.")
    return Split(np.arange(test[0] - gap), test)


def _check_count(folds: int, available: int, what: str) -> None:
    if not 2 <= folds <= available:
        raise InputError(
            f"folds is {folds}, but must be at least 2 and at most the {available} {what}."
        )
