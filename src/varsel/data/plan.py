"""A design in three stages: a plan, a profile of the rows, and the finish.

A table in memory is profiled at once. A streamed one is profiled a chunk at a time.
"""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any, Self

import numpy as np
import pandas as pd

from varsel.checks import as_spelt
from varsel.data import limits
from varsel.data.candidates import Candidates
from varsel.data.coding import Coding, Target
from varsel.data.formula.algebra import Formula, parents_of, uncontrasted
from varsel.data.formula.evaluation import learn, reference_level
from varsel.data.formula.functions import learners_of, unwrapped
from varsel.data.formula.syntax import Call, Variable, columns_of, name_of, quoted
from varsel.data.frames import as_frame, check_columns, factorize
from varsel.data.matrix import check_levels, check_size, levels_of
from varsel.data.options import Options
from varsel.data.reading import read_frame, with_values
from varsel.data.recipe import Design, Recipe
from varsel.data.response import (
    attach,
    attach_arrays,
    check_variables,
    declared_levels,
    offsets_of,
    ordered_levels,
    target_of,
)
from varsel.data.rows import Profile, UsableRows, check_cells, sample_of, usable_rows
from varsel.data.usage import RowCounts, Usage
from varsel.errors import InputError, unknown
from varsel.options.values import as_names
from varsel.sample import Sample
from varsel.terms import Terms


@dataclass(frozen=True, eq=False)
class Plan:
    """The terms, before any factor's levels are known."""

    target: Target
    coding: Coding
    options: Options
    factors: Mapping[Variable, tuple[str, ...]]
    """Each factor, with the order of levels that its column declares, if any."""
    candidates: Candidates

    @cached_property
    def columns(self) -> list[str]:
        """The data columns that are needed."""
        return columns_of(
            *self.target.columns, *self.coding.columns, *filter(None, [self.target.index])
        )

    @cached_property
    def _learners(self) -> list[Call]:
        return learners_of(*self.target.variables, *self.coding.variables)

    @property
    def stateful(self) -> list[str]:
        """The columns that transforms learn from."""
        return columns_of(*(call.arguments[0] for call in self._learners))

    def learn(self, frame: pd.DataFrame) -> Self:
        """The plan with its knots, means and so on, from all rows of the `stateful` columns."""
        if not self._learners:
            return self
        return replace(self, coding=replace(self.coding, learned=learn(self._learners, frame)))

    def design(self, frame: pd.DataFrame) -> Design:
        """The design of a whole table."""
        rows, profile = self._profile(frame)
        design = self._finish(profile, rows_held=len(rows.used))
        sample = self._sample(rows, design.recipe.coding)
        self._check_response(profile.with_response(sample.y))
        return replace(design, sample=sample, rows=rows.positions, last_row=rows.last)

    def piece(self, chunk: pd.DataFrame) -> tuple[Profile, Sample, list[Hashable]]:
        """A chunk's profile, its rows with a column for every level in it, and their keys."""
        check_columns(chunk, self.columns)
        rows, profile = self._profile(chunk)
        levels = {factor: tuple(sorted(seen)) or ("",) for factor, seen in profile.levels.items()}
        coding = replace(self.coding, levels=levels, intercept=False)
        check_size(coding, len(rows.used))
        sample = replace(self._sample(rows, coding), intercept=self.coding.intercept)
        return profile.with_response(sample.y), sample, coding.keys()

    def finish(self, profile: Profile) -> Design:
        """The design of a streamed table, which has no rows."""
        design = self._finish(profile, rows_held=0)
        self._check_response(profile)
        return design

    def _profile(self, frame: pd.DataFrame) -> tuple[UsableRows, Profile]:
        rows = usable_rows(frame, self.target, self.coding)
        levels = {}
        for factor in self.factors:
            codes, labels = levels_of(factor, self.coding, rows.inputs, rows.used)
            levels[factor] = frozenset(compress(labels, np.bincount(codes)))
        return rows, Profile(rows.counts, levels)

    def _sample(self, rows: UsableRows, coding: Coding) -> Sample:
        sample, family = sample_of(rows, self.target, coding), self.options.family
        if not family.gaussian:
            bad, allowed = family.outside(sample.y)
            advice = ", or a count out of `trials`" if family.binary else ""
            allowed = f"{allowed} in a {family.name.replace('_', ' ')} model{advice}"
            check_cells(self.target.variable, sample.y, rows.outputs.index[rows.used], bad, allowed)
        return sample

    def _usage(self, counts: RowCounts) -> Usage:
        """The usage of the rows, if there are enough of them."""
        missing = dict(sorted(counts.missing.items(), key=lambda item: (-item[1], item[0])))
        usage = Usage(
            rows_read=counts.read,
            rows_used=counts.used,
            missing=missing,
            weightless=counts.weightless,
            recovery=counts.recovery(),
            set_aside=self.candidates.set_aside,
            codes=self.candidates.codes,
            event=self.target.event,
            lead=self.target.lead,
            index=self.target.index,
        )
        if counts.used < (needed := 2 + self.coding.intercept):
            why = [usage.rows_sentence(), *usage.warnings()] if counts.used < counts.read else []
            complaint = f"Too few rows: {counts.used}, and at least {needed} are needed."
            raise InputError(" ".join([complaint, *why]))
        return usage

    def _finish(self, profile: Profile, rows_held: int) -> Design:
        usage, terms = self._usage(profile.counts), self.coding.terms
        if constant := profile.constant_factors():
            reasons = dict.fromkeys(map(name_of, constant), "only one level")
            usage = replace(usage, set_aside={**self.candidates.set_aside, **reasons})
            varies = set(constant).isdisjoint
            terms = {
                name: kept for name, term in terms.items() if (kept := tuple(filter(varies, term)))
            }
        if not terms:
            raise InputError(" ".join(["There are no candidate terms.", *usage.sentences()[1:]]))
        levels = {f: self._levels(f, seen) for f, seen in profile.levels.items() if len(seen) > 1}
        full = uncontrasted(terms, levels, self.coding.intercept)
        coding = replace(self.coding, terms=terms, levels=levels, uncontrasted=full)
        check_size(coding, rows_held)
        parents = parents_of(terms, self.candidates.squares) if self.options.hierarchy else {}
        starts, names, spare, *_ = coding.layout
        return Design(
            Terms(tuple(terms), starts, names, spare, parents), Recipe(self.target, coding), usage
        )

    def _levels(self, factor: Variable, seen: frozenset[str]) -> tuple[str, ...]:
        levels = ordered_levels(seen, self.factors[factor])
        if (reference := reference_level(factor)) is not None:
            if reference not in seen:
                raise unknown("level", reference, levels)
            levels.sort(key=lambda level: level != reference)
        return tuple(levels)

    def _check_response(self, profile: Profile) -> None:
        if profile.lowest == profile.highest and not self.coding.offsets:
            raise InputError(
                f"The response {self.target.name!r} is constant on the {profile.counts.used:,} "
                "rows used, so there is nothing to explain."
            )


def design_of_table(
    formula: str | None, data: Any, response: str | None, options: Options
) -> Design:
    table = read_frame(data, categorical=options.categorical)
    frame, options = attach_arrays(table.provisional(), options)
    if len(frame) < 1000 and frame.size < 10_000_000:
        frame = frame.copy()  # This joins short columns in one block, which pandas reads faster.
    plan = plan_of(formula, frame, response, options)
    table.check(plan.columns)
    design = plan.learn(frame).design(frame).read_with(table.missing)
    usage = replace(design.usage, notes=tuple(table.notes))
    unread = {name: table.frame[name].array for name in table.faults}
    return replace(design, usage=usage, table=with_values(frame.copy(deep=False), unread))


def design_of_columns(X: Any, y: Any, options: Options) -> Design:
    frame = as_frame(X)
    with_y, response = attach(frame, y, "y", "y")
    if response in frame:
        raise InputError(f"X holds the response {response!r} itself. Drop it from X.")
    design = design_of_table(None, with_y, response, replace(options, as_given=True))
    return replace(design, recipe=replace(design.recipe, inputs=tuple(frame.columns.tolist())))


def plan_of(
    formula: str | None, frame: pd.DataFrame, response: str | None, options: Options
) -> Plan:
    """Read the formula, or take all other columns, and judge each column that is used."""
    if (formula is None) == (response is None):
        raise InputError("Give either a `formula` or a `response`.")
    options = options.spelt_as(frame.columns)
    if formula is None:
        formula = f"{quoted(as_spelt(str(response), frame.columns))} ~ ."
    parsed = Formula(formula)
    target, offsets = target_of(parsed.response, frame, options), offsets_of(options, frame)
    check_columns(frame, options.categorical)
    taken = {target.index, *columns_of(*offsets, *target.variables[bool(target.lead) :])}
    products = parsed.products([name for name in frame.columns.tolist() if name not in taken])
    check_variables(frame, parsed.mentioned)
    if not target.lead and any(parsed.response in product for product in products):
        raise InputError(f"The response {target.name!r} cannot also explain itself.")
    members = (name for group in (options.groups or {}).values() for name in as_names(group))
    candidates = Candidates({*parsed.mentioned, *options.include, *members})
    terms = candidates.terms(products, frame, options, target)
    coding = Coding(terms, options.intercept and parsed.intercept, (*parsed.offsets, *offsets))
    factors = {f: _declared_levels(f, frame) for f in coding.variables if f in candidates.factors}
    return Plan(target, coding, options, factors, candidates)


def _declared_levels(factor: Variable, frame: pd.DataFrame) -> tuple[str, ...]:
    if not isinstance(name := unwrapped(factor), str):
        return ()
    # Far too many levels show in the first rows, long before all of them are read.
    if len(column := frame[name]) > limits.MAX_LEVELS:
        check_levels(factor, len(factorize(column.iloc[: 5 * limits.MAX_LEVELS])[1]))
    return declared_levels(column)
