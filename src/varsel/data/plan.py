"""A design in three stages: a plan, a profile of the rows, and the finish.

A table in memory is profiled at once. A streamed one is profiled a chunk at a time.
"""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Self

import numpy as np
import pandas as pd

from varsel.checks import as_spelt
from varsel.data.cached import CachedFrame
from varsel.data.candidates import Candidates
from varsel.data.coding import BLANK, Coding, Grouping, Target
from varsel.data.formula.algebra import (
    Formula,
    parents_of,
    uncontrasted,
    variables_of,
)
from varsel.data.formula.evaluation import learn, reference_level
from varsel.data.formula.functions import learners_of, unwrapped
from varsel.data.formula.syntax import Call, Variable, columns_of, name_of, quoted
from varsel.data.frames import check_columns
from varsel.data.incomplete import Incomplete
from varsel.data.matrix import check_levels, check_size, level_codes, levels_of
from varsel.data.options import Options
from varsel.data.per_row import check_variables, offsets_of, repeated_rows
from varsel.data.recipe import Design, Recipe
from varsel.data.response import declared_levels, ordered_levels, target_of
from varsel.data.rows import Profile, UsableRows, check_cells, sample_of, usable_rows
from varsel.data.shifts import check_time_order, present_columns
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

    def design(self, table: CachedFrame) -> Design:
        """The design of a whole table."""
        if self.target.weight_kind == "frequency" and self.target.weights is not None:
            return self._design_of_repeats(table.frame, self.target.weights)
        rows = usable_rows(table, self.target, self.coding, self.options.incomplete)
        filled, plan = rows.filled(), replace(self, target=self._labelled(rows))
        profile = self._profile(filled)
        design = plan._finish(profile, rows_held=len(rows.used))
        coding = design.recipe.coding
        sample = plan._sample(filled, coding)
        self._check_response(profile.with_response(sample.y), sample.status)
        design = replace(design, sample=sample, rows=rows.positions, last_row=rows.last)
        if not (imputed := {c: int(rows.gaps[c].sum()) for c in coding.columns if c in rows.gaps}):
            return design
        incomplete = Incomplete.of(coding, rows.inputs, rows.used, sample)
        usage = replace(design.usage, imputed=_most_first(imputed))
        return replace(design, incomplete=incomplete, usage=usage)

    def _design_of_repeats(self, frame: pd.DataFrame, weights: Variable) -> Design:
        """Rows are repeated before anything is learned, so that every figure is as if they were."""
        repeats = repeated_rows(weights, frame, len(self.columns))
        plan = replace(self, target=replace(self.target, weights=None))
        repeated = frame[plan.columns].iloc[repeats]
        design = plan.learn(repeated).design(CachedFrame(repeated))
        note = f"By their frequency weights, the {len(frame):,} rows stand for {len(repeats):,}."
        assert design.sample is not None
        sample = replace(design.sample, places=repeats[design.rows])
        incomplete = design.incomplete and replace(design.incomplete, placeholder=sample)
        usage = replace(design.usage, notes=(note,))
        return replace(
            design, sample=sample, rows=sample.places, usage=usage, incomplete=incomplete
        )

    def _labelled(self, rows: UsableRows) -> Target:
        """The target with the classes and groups that these rows have."""

        def labelled(grouping: Grouping) -> Grouping:
            return replace(grouping, labels=tuple(rows.groups[grouping].labels.tolist()))

        target = self.target
        if target.classes:
            codes = level_codes(
                target.variable, target.classes, self.coding, rows.outputs, rows.used
            )
            target = replace(target, classes=tuple(compress(target.classes, np.bincount(codes))))
        strata = target.strata and labelled(target.strata)
        return replace(target, strata=strata, absorbed=tuple(map(labelled, target.absorbed)))

    def piece(self, chunk: pd.DataFrame) -> tuple[Profile, Sample, list[Hashable]]:
        """A chunk's profile, its rows with a column for every level in it, and their keys."""
        check_columns(chunk, self.columns)
        rows = usable_rows(CachedFrame(chunk), self.target, self.coding)
        profile = self._profile(rows)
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

    def _profile(self, rows: UsableRows) -> Profile:
        levels = {}
        for factor in self.factors:
            codes, labels = levels_of(factor, self.coding, rows.inputs, rows.used)
            levels[factor] = frozenset(compress(labels, np.bincount(codes)))
        return Profile(rows.counts, levels)

    def _sample(self, rows: UsableRows, coding: Coding) -> Sample:
        sample, family = sample_of(rows, self.target, coding), self.options.family
        if not family.gaussian and family.response in ("number", "binary"):
            bad, allowed = family.outside(sample.y)
            advice = ", or a count out of `trials`" if family.binary else ""
            allowed = f"{allowed} in a {family.name.replace('_', ' ')} model{advice}"
            check_cells(
                self.target.variable, sample.y, rows.outputs.frame.index[rows.used], bad, allowed
            )
        return sample

    def _usage(self, counts: RowCounts) -> Usage:
        """The usage of the rows, if there are enough of them."""
        usage = Usage(
            rows_read=counts.read,
            rows_used=counts.used,
            missing=_most_first(counts.missing),
            weightless=counts.weightless,
            recovery=counts.recovery(),
            set_aside=self.candidates.set_aside,
            codes=self.candidates.codes,
            event=self.target.event,
            status=name_of(self.target.status) if self.target.status else None,
            blanks=tuple(name_of(each) for each in self.candidates.blanks if each in self.factors),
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
        if constant := [factor for factor, seen in profile.levels.items() if len(seen) == 1]:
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
        levels = ordered_levels(seen, (BLANK, *self.factors[factor]))
        if (reference := reference_level(factor)) is not None:
            if reference not in seen:
                raise unknown("level", reference, levels)
            levels.sort(key=lambda level: level != reference)
        return tuple(levels)

    def _check_response(self, profile: Profile, status: np.ndarray | None = None) -> None:
        if status is not None and not status.any():
            raise InputError(
                f"None of the {len(status):,} rows used has an event in {self.target.name}."
            )
        is_offset = self.coding.offsets and not self.target.classes
        if status is None and profile.lowest == profile.highest and not is_offset:
            raise InputError(
                f"The response {self.target.name!r} is constant on the {profile.counts.used:,} "
                "rows used, so there is nothing to explain."
            )


def _most_first(counts: Mapping[str, int]) -> dict[str, int]:
    return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0])))


def plan_of(
    formula: str | None, table: CachedFrame, response: str | None, options: Options
) -> Plan:
    """Read the formula, or take all other columns, and judge each column that is used."""
    frame, options = table.frame, options.spelt_as(table.types)
    if [formula, response, options.time].count(None) != 2:
        raise InputError(
            "Give either a `formula` or a `response`, which for a Cox model is the `time`."
        )
    if formula is None:
        formula = f"{quoted(as_spelt(options.time or str(response), frame.columns))} ~ ."
    parsed = Formula(formula)
    parsed.products([])  # This finds the strata, on which the meaning of "." depends.
    if options.index is not None:
        check_columns(frame, [options.index])
    elif options.lead:
        check_time_order(frame, "`lead`")
    target, offsets = target_of(parsed, frame, options), offsets_of(options, frame)
    check_columns(frame, options.categorical)
    explained = (
        set() if target.lead else present_columns(columns_of(parsed.response), parsed.shifts)
    )
    taken = {target.index, *parsed.shifts, *explained, *columns_of(*offsets, *target.variables[1:])}
    taken.update(name for each in target.groupings for name in columns_of(*each.variables))
    products = Formula(formula).products([c for c in table.types if c not in taken])
    check_variables(frame, parsed.mentioned)
    inputs = present_columns(map(name_of, variables_of(products)), parsed.shifts)
    outputs = [target.variable, target.status] if target.status else [parsed.response]
    if not target.lead and not inputs.isdisjoint(map(name_of, outputs)):
        raise InputError(f"The response {target.name!r} cannot also explain itself.")
    members = (name for group in (options.groups or {}).values() for name in as_names(group))
    candidates = Candidates({*parsed.mentioned, *options.include, *members})
    terms = candidates.terms(products, table, options, target)
    # Thresholds, baseline hazards and absorbed factors are intercepts that cannot be left out.
    has_own = options.family.response in ("survival", "ordered") or bool(target.absorbed)
    intercept = has_own or (options.intercept and parsed.intercept)
    blanks = dict.fromkeys(candidates.blanks, (BLANK,))
    coding = Coding(terms, intercept, (*parsed.offsets, *offsets), blanks)
    factors = {f: _declared_levels(f, table) for f in coding.variables if f in candidates.factors}
    return Plan(target, coding, options, factors, candidates)


def _declared_levels(factor: Variable, table: CachedFrame) -> tuple[str, ...]:
    if not isinstance(name := unwrapped(factor), str):
        return ()
    # Far too many levels show in the first rows, long before all of them are read.
    check_levels(factor, len(table.head.levels(name)[1]))
    return declared_levels(table.types[name])
