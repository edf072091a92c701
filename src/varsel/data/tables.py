"""The design of a table that is in memory."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from varsel.data.cached import CachedFrame
from varsel.data.formula.algebra import Formula, needs_earlier_rows
from varsel.data.formula.syntax import columns_of, shifts_among
from varsel.data.frames import as_frame, check_columns
from varsel.data.options import Options
from varsel.data.per_row import attach, attach_arrays
from varsel.data.plan import Plan, plan_of
from varsel.data.reading import read_frame, with_values
from varsel.data.recipe import Design
from varsel.data.shifts import check_time_order, with_shifts
from varsel.errors import InputError


def design_of_table(
    formula: str | None, data: Any, response: str | None, options: Options
) -> Design:
    table = read_frame(data, categorical=options.categorical)
    frame, options = attach_arrays(table.provisional(), options)
    if needs_earlier_rows(formula):
        frame = _with_shifts_of(str(formula), frame, options)
    plan = plan_of(formula, cached := CachedFrame(frame), response, options)
    if table.faults:
        table.check(columns_of(*plan.columns, *shifts_among(plan.columns).values()))
    design = plan.learn(frame).design(cached).read_with(table.missing)
    usage = replace(design.usage, notes=(*table.notes, *design.usage.notes))
    unread = {name: table.frame[name].array for name in table.faults}
    kept = with_values(frame.copy(deep=False), unread)
    return replace(design, usage=usage, table=kept, narrowed=partial(_narrowed, plan, kept))


def _narrowed(plan: Plan, frame: pd.DataFrame, names: Sequence[str]) -> Design:
    coding = replace(plan.coding, terms={name: plan.coding.terms[name] for name in names})
    factors = {each: levels for each, levels in plan.factors.items() if each in coding.variables}
    options = replace(plan.options, incomplete="drop")
    plan = replace(plan, coding=coding, factors=factors, options=options)
    return plan.learn(frame).design(CachedFrame(frame))


def _with_shifts_of(formula: str, frame: pd.DataFrame, options: Options) -> pd.DataFrame:
    (parsed := Formula(formula)).products([])
    if parsed.shifts and (options.grouped_by or parsed.strata or parsed.clusters):
        raise InputError(
            "lag() and diff() follow one series, and would run from one group into the next. "
            "Compute them within each group, as columns."
        )
    if (index := options.spelt_as(frame.columns).index) is not None:
        check_columns(frame, [index])
    elif parsed.shifts:
        check_time_order(frame, next(iter(parsed.shifts)))
    return with_shifts(frame, parsed.shifts, index)


def design_of_columns(X: Any, y: Any, options: Options) -> Design:
    frame = as_frame(X)
    with_y, response = attach(frame, y, "y", "y")
    if response in frame:
        raise InputError(f"X holds the response {response!r} itself. Drop it from X.")
    design = design_of_table(None, with_y, response, replace(options, as_given=True))
    return replace(design, recipe=replace(design.recipe, inputs=tuple(frame.columns.tolist())))
