"""Rows that belong together: a cluster, a stratum, or a level of an absorbed factor."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
import scipy


@dataclass(frozen=True, eq=False)
class Groups:
    """A partition of some rows."""

    codes: np.ndarray
    """From 0 up, with none skipped."""

    @classmethod
    def of(cls, *labels: np.ndarray) -> Self:
        """The rows that agree in all these whole numbers."""
        codes = np.zeros(len(labels[0]), np.intp)
        for label in labels:
            codes = pd.factorize(codes * (int(label.max()) + 1) + label)[0]
        return cls(codes)

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.codes)

    def __len__(self) -> int:
        return len(self.sizes)

    def sums(self, values: np.ndarray) -> np.ndarray:
        rows = np.arange(len(self.codes) + 1)
        return scipy.sparse.csc_array((np.ones(len(self.codes)), self.codes, rows)) @ values

    def parents(self, labels: np.ndarray) -> np.ndarray:
        """The label of one row of each group."""
        result = np.empty(len(self), labels.dtype)
        result[self.codes] = labels
        return result

    def within(self, labels: np.ndarray) -> bool:
        """Whether each group's rows share a label."""
        return np.array_equal(self.parents(labels)[self.codes], labels)
