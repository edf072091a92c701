"""A design that keeps its incomplete rows, for an imputer to fill in."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from varsel.data.cached import CachedFrame
from varsel.data.coding import BLANK, Coding, ProductColumns
from varsel.data.formula.algebra import variables_of
from varsel.data.formula.functions import unwrapped
from varsel.data.formula.syntax import Variable, columns_of
from varsel.data.frames import level_order
from varsel.data.kinds import Kind, kind_of
from varsel.data.matrix import encoded, fill_products
from varsel.sample import Sample


@dataclass(frozen=True, eq=False)
class Incomplete:
    """The data columns behind the terms, before any transform or product is made of them."""

    names: tuple[str, ...]
    levels: Mapping[str, tuple[str, ...]]
    """For the columns that are factors."""
    values: np.ndarray
    """A row for each of the sample's. A factor is its level's code, and a missing cell is NaN."""
    coding: Coding
    placeholder: Sample
    """The sample with an arbitrary value in each gap. It must never be fitted."""

    @classmethod
    def of(cls, coding: Coding, table: CachedFrame, rows: np.ndarray, placeholder: Sample) -> Self:
        """A numeric column is a factor only if no term uses it as a number."""
        variables = variables_of(product for term in coding.terms.values() for product in term)
        factors = {unwrapped(each): levels for each, levels in coding.levels.items()}
        plain = {each for each in coding.levels if isinstance(unwrapped(each), str)}
        computed = set(columns_of(*(each for each in variables if each not in plain)))
        names, levels = columns_of(*variables), {}
        values = np.full((len(rows), len(names)), np.nan, order="F")
        for j, name in enumerate(names):
            is_text = table.types[name].kind in "OUS" and (
                name in factors or kind_of(table, name) is not Kind.DATE
            )
            if not is_text and (name in computed or name not in factors):
                values[:, j] = table.numbers(name)[rows]
                continue
            codes, labels = table.levels(name)
            levels[name] = factors.get(name) or tuple(sorted(labels, key=level_order))
            place = {level: code for code, level in enumerate(levels[name])}
            values[:, j] = np.array([place.get(x, np.nan) for x in (*labels, BLANK)])[codes[rows]]
        return cls(tuple(names), levels, values, coding, placeholder)

    def take(self, rows: np.ndarray) -> Self:
        """These rows, which may repeat."""
        values = np.asfortranarray(self.values[rows])
        return replace(self, values=values, placeholder=self.placeholder.take(rows))

    def sample(self, filled: np.ndarray) -> Sample:
        """The sample of these complete values, with transforms and products made from them."""
        x, coding = self.placeholder.x.copy(order="F"), self.coding
        for name in self._missing.keys() & coding.layout.plain:
            x[:, coding.layout.plain[name]] = filled[:, self._positions[name]]
        for _, positions in self._blocks:
            x[:, positions[positions >= 0]] = 0

        def cells(name: str) -> np.ndarray:
            column = filled[:, self._positions[name]]
            return column.astype(np.intp) if name in self.levels else column

        def encode(each: Variable) -> np.ndarray:
            if isinstance(each, str) and self.levels.get(each) == coding.levels.get(each):
                return cells(each) if each in self.levels else cells(each)[None]
            frame = pd.DataFrame({name: cells(name) for name in columns_of(each)})
            for name in self.levels.keys() & columns_of(each):
                frame[name] = pd.Categorical.from_codes(frame[name], pd.Index(self.levels[name]))
            return encoded(each, coding, CachedFrame(frame), np.arange(len(x)))

        fill_products(x, self._blocks, coding, encode)
        return replace(self.placeholder, x=x)

    @cached_property
    def gaps(self) -> np.ndarray:
        """Which cells of the design depend on a missing cell."""
        gaps, plain = np.zeros(self.placeholder.x.shape, bool), self.coding.layout.plain
        for name in self._missing.keys() & plain:
            gaps[:, plain[name]] = self._missing[name]
        for product, positions in self._blocks:
            for name in self._missing.keys() & columns_of(*product):
                gaps[np.ix_(self._missing[name], positions[positions >= 0])] = True
        return gaps

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name: j for j, name in enumerate(self.names)}

    @cached_property
    def _missing(self) -> dict[str, np.ndarray]:
        masks = zip(self.names, np.isnan(self.values).T, strict=True)
        return {name: mask for name, mask in masks if mask.any()}

    @cached_property
    def _blocks(self) -> list[ProductColumns]:
        """The products that have a gap."""
        blocks = self.coding.layout.blocks
        return [each for each in blocks if self._missing.keys() & columns_of(*each.product)]
