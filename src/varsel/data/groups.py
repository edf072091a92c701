"""Codes for rows that belong together: strata, clusters and absorbed factors.

There may be millions of groups, so nothing here visits them one by one.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from varsel.data.coding import Grouping
from varsel.data.formula.evaluation import categories
from varsel.data.frames import cell_error, may_be_text
from varsel.data.usage import listing


class GroupCodes(NamedTuple):
    codes: np.ndarray
    """Each row's position among the labels, or -1 where a cell is missing."""
    labels: pd.Index

    def on(self, rows: np.ndarray) -> "GroupCodes":
        """For these complete rows, with no code left unused."""
        codes = self.codes[rows]
        is_seen = np.bincount(codes, minlength=len(self.labels)) > 0
        return GroupCodes((np.cumsum(is_seen) - 1)[codes], self.labels[is_seen])

    def among(self, labels: tuple[str, ...]) -> np.ndarray:
        """Each row's position among other labels, or -1."""
        return np.append(pd.Index(labels, dtype=str).get_indexer(self.labels), -1)[self.codes]


def group_codes(grouping: Grouping, frame: pd.DataFrame) -> GroupCodes:
    (codes, labels), *others = (_codes(categories(each, frame, {})) for each in grouping.variables)
    for more, names in others:
        known = (codes >= 0) & (more >= 0)
        crossed, pairs = pd.factorize((codes * len(names) + more)[known], sort=True)
        labels = labels[pairs // len(names)] + ", " + names[pairs % len(names)]
        codes = np.full(len(frame), -1)
        codes[known] = crossed
    return GroupCodes(codes, labels)


def known_strata(strata: Grouping, frame: pd.DataFrame) -> np.ndarray:
    """The codes of new rows, with -1 for a missing cell."""
    found = group_codes(strata, frame)
    codes = found.among(strata.labels)
    if (unseen := (codes < 0) & (found.codes >= 0)).any():
        cells = pd.Series(found.labels[found.codes], frame.index, name=strata.name)
        complaint = f"a stratum that the model never saw. It has {listing(strata.labels)}."
        raise cell_error(cells, unseen, complaint)
    return codes


def _codes(column: pd.Series) -> GroupCodes:
    """As for any factor, 2, 2.0 and " 2" are one level, and a blank is missing."""
    codes, values = pd.factorize(column, sort=not may_be_text(column))
    labels = values.astype(str)
    if column.dtype.kind in "iub":
        return GroupCodes(codes, labels)
    labels = labels.str.strip().str.replace(r"^(-?\d+)\.0$", r"\1", regex=True)
    merged, labels = pd.factorize(labels.where(labels != ""), sort=may_be_text(column))
    return GroupCodes(np.append(merged, -1)[codes], labels)
