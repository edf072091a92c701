"""The two sides of a model: what is explained, and the design columns of each term."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from itertools import product as cartesian
from typing import NamedTuple, Self

import numpy as np

from varsel.data.formula.algebra import Product, variables_of
from varsel.data.formula.functions import LEARNERS, State, learners_of
from varsel.data.formula.syntax import Call, Variable, columns_of, name_of
from varsel.errors import InputError

BLANK = "(blank)"
"""The level that empty cells are, in a factor where they are not missing."""


@dataclass(frozen=True)
class Grouping:
    """Rows that share their values of these variables. Code i stands for `labels[i]`."""

    variables: tuple[Variable, ...]
    labels: tuple[str, ...] = field(default=(), compare=False)

    @property
    def name(self) -> str:
        return ":".join(map(name_of, self.variables))


@dataclass(frozen=True)
class Target:
    """What is explained, how much each row counts, and which rows belong together."""

    name: str
    variable: Variable
    """The response or the time. If it is also the `status`, all rows have the same time."""
    event: str | None = None
    """The level of `status`, or else of `variable`, that counts as 1."""
    trials: Variable | None = None
    weights: Variable | None = None
    lead: int = 0
    index: str | None = None
    status: Variable | None = None
    start: Variable | None = None
    classes: tuple[str, ...] = ()
    strata: Grouping | None = None
    absorbed: tuple[Grouping, ...] = ()
    clusters: tuple[Grouping, ...] = ()
    survey_strata: Grouping | None = None
    weight_kind: str = "precision"

    @property
    def variables(self) -> list[Variable]:
        """The response first."""
        return list(
            filter(None, [self.variable, self.status, self.start, self.trials, self.weights])
        )

    @property
    def groupings(self) -> list[Grouping]:
        return list(filter(None, [self.strata, *self.absorbed, *self.clusters, self.survey_strata]))

    @property
    def columns(self) -> list[str]:
        grouped = (each for grouping in self.groupings for each in grouping.variables)
        return columns_of(*self.variables, *grouped)


class ProductColumns(NamedTuple):
    """The design column of each combination of levels and basis functions, or -1 for none."""

    product: Product
    positions: np.ndarray


class ColumnLayout(NamedTuple):
    starts: np.ndarray
    names: tuple[str, ...]
    spare: np.ndarray
    plain: dict[str, int]
    """The data columns that are design columns as they stand."""
    blocks: list[ProductColumns]


@dataclass(frozen=True, eq=False)
class Coding:
    """Terms with all that was learned about them. A term is one product, or a group of them."""

    terms: Mapping[str, tuple[Product, ...]]
    intercept: bool = True
    offsets: tuple[Variable, ...] = ()
    levels: Mapping[Variable, tuple[str, ...]] = field(default_factory=dict)
    """The levels of each factor, the reference first."""
    learned: Mapping[Call, State] = field(default_factory=dict)
    uncontrasted: frozenset[tuple[Product, Variable]] = frozenset()
    """Where a factor has no reference level, as the g of x:g when x is not a term."""

    @cached_property
    def variables(self) -> list[Variable]:
        return variables_of([*chain.from_iterable(self.terms.values()), self.offsets])

    @cached_property
    def columns(self) -> list[str]:
        """The data columns that are needed."""
        return columns_of(*self.variables)

    def cut(self, names: Iterable[str], also: Iterable[Variable] = ()) -> Self:
        """Only these terms, and only what they and the variables in `also` need."""
        kept = replace(self, terms={name: self.terms[name] for name in names})
        return replace(
            kept,
            levels={each: self.levels[each] for each in kept.variables if each in self.levels},
            learned={call: self.learned[call] for call in learners_of(*kept.variables, *also)},
        )

    def labels(self, variable: Variable) -> tuple[str, ...]:
        """A factor's levels, a basis's column numbers, or one empty label for a number."""
        if variable in self.levels:
            return self.levels[variable]
        if isinstance(variable, Call) and variable.function in LEARNERS:
            row = LEARNERS[variable.function].apply(np.zeros(1), self.learned[variable])
            if row.ndim == 2:
                return tuple(str(number + 1) for number in range(row.size))
        return ("",)

    def has_blank(self, variable: Variable) -> bool:
        return BLANK in self.levels.get(variable, ())

    def is_plain(self, product: Product) -> bool:
        return len(product) == 1 and isinstance(product[0], str) and product[0] not in self.levels

    def built_widths(self) -> dict[Product, int]:
        """At most how many columns each product has that is not plain, without listing them."""
        built = [each for term in self.terms.values() for each in term if not self.is_plain(each)]
        widths = {each: len(self.labels(each)) for each in set().union(*built)}
        return {product: math.prod(widths[each] for each in product) for product in built}

    def built_width(self) -> int:
        return sum(self.built_widths().values())

    @cached_property
    def layout(self) -> ColumnLayout:
        names: list[str] = []
        starts, spares, plain, blocks = [0], [], {}, []
        for term in self.terms.values():
            last = []
            for product in term:
                if self.is_plain(product):
                    plain[str(product[0])] = len(names)
                    names.append(str(product[0]))
                    continue
                cells, regular, spare = self._cells(product)
                positions = np.full(len(cells), -1)
                blocks.append(ProductColumns(product, positions))
                positions[regular] = len(names) + np.arange(len(regular))
                names += [cells[cell] for cell in regular]
                last += [(positions, cell, cells[cell]) for cell in spare]
            for positions, cell, name in last:
                positions[cell] = len(names)
                spares.append(len(names))
                names.append(name)
            starts.append(len(names))
        if blocks and len(set(names)) < len(names):
            [(twice, _)] = Counter(names).most_common(1)
            raise InputError(f"Two design columns are both called {twice!r}. Rename the column.")
        is_spare = np.zeros(len(names), bool)
        is_spare[spares] = True
        return ColumnLayout(np.array(starts), tuple(names), is_spare, plain, blocks)

    def _cells(self, product: Product) -> tuple[list[str], list[int], list[int]]:
        """The name of every combination, then which are R's columns and which are spare."""
        references = [
            self.levels[each][0]
            if each in self.levels and (product, each) not in self.uncontrasted
            else None
            for each in product
        ]
        stems = [name_of(each) for each in product]
        names: list[str] = []
        regular: list[int] = []
        spare: list[int] = []
        for cell, labels in enumerate(self._combinations(product)):
            pairs = zip(stems, labels, strict=True)
            names.append(":".join(f"{stem}[{label}]" if label else stem for stem, label in pairs))
            is_spare = any(a == b for a, b in zip(labels, references, strict=True))
            (spare if is_spare else regular).append(cell)
        return names, regular, [] if self.intercept and len(product) == 1 else spare

    def _combinations(self, product: Product) -> list[tuple[str, ...]]:
        """The first variable's labels change fastest, as in R."""
        return [labels[::-1] for labels in cartesian(*map(self.labels, reversed(product)))]

    def keys(self) -> list[Hashable]:
        """What each column means, whichever other levels there are."""
        keys: dict[int, Hashable] = {column: name for name, column in self.layout.plain.items()}
        for product, positions in self.layout.blocks:
            for column, labels in zip(positions.tolist(), self._combinations(product), strict=True):
                keys[column] = (product, labels)
        return [keys[column] for column in range(len(self.layout.names))]
