"""From a user's data and options to a design, and the problem that the searches are set."""

from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any, cast

from varsel.checks import as_spelt
from varsel.data.design import design_of_arrays
from varsel.data.formula.algebra import is_survival
from varsel.data.prepare import Prepared, prepare, prepare_imputations
from varsel.data.recipe import Design
from varsel.errors import InputError, unknown
from varsel.families import Family, resolve_family
from varsel.folds import own_folds
from varsel.model.problem import Problem, make_problem
from varsel.model.robust import robust, with_robust_errors
from varsel.options import Given, among, declared
from varsel.options.data import DataOptions
from varsel.options.reading import ReadingOptions
from varsel.options.space import ArrayOptions, ImputedOptions, PosingOptions, SpaceOptions


def of_table(given: Given) -> tuple[Design, Problem]:
    reading = given.get("reading") or {}
    for name in reading.keys() - declared(ReadingOptions).keys():
        raise unknown("option of `reading`", name, declared(ReadingOptions))
    options = SpaceOptions(**{**reading, **given})
    if options.data is None or not isinstance(options.formula, str | None):
        raise InputError('Give a formula and then the data, as in ModelSpace("y ~ .", frame).')
    if options.cov and options.stream:
        raise InputError("`cov` needs the rows in memory. Leave out `stream`.")
    family = _family(options, options.formula)
    prepared = prepare(
        options.formula,
        options.data,
        options.response,
        False if options.cov else options.stream,
        ReadingOptions(**among(ReadingOptions, vars(options))),
        options.imputation_column,
        family=family,
        **among(DataOptions, given),
    )
    return _posed(prepared, family, options)


def of_imputations(given: Given) -> tuple[Design, Problem]:
    options = ImputedOptions(**given)
    _refuse_long_table(options)
    if options.frames is None or not isinstance(options.formula, str | None):
        raise InputError("Give a formula, and then the imputations as a list of `frames`.")
    family, design = _family(options, options.formula), among(DataOptions, given)
    prepared = prepare_imputations(
        options.formula, options.frames, options.response, family=family, **design
    )
    return _posed(prepared, family, options)


def of_arrays(given: Given) -> tuple[Design, Problem]:
    options = ArrayOptions(**given)
    _refuse_long_table(options)
    if options.X is None or options.y is None:
        raise InputError("Give the candidates `X` and the response `y`.")
    family = _family(options)
    design = design_of_arrays(options.X, options.y, family=family, **among(DataOptions, given))
    assert design.sample is not None
    return _posed(Prepared(design, design.sample), family, options)


def with_own_folds(design: Design, given: Given) -> Given:
    """The options, with any folds of the user's own as checked splits of the table's rows."""
    if (folds := given.get("folds")) is None or isinstance(folds, Real):
        return given
    if isinstance(folds, str):
        if design.table is None:
            raise InputError(
                "`folds` names a column, but no table with named columns is in memory."
            )
        name = as_spelt(folds, design.table.columns)
        if name not in design.table:
            raise unknown("column for `folds`:", name, design.table.columns)
        if name in design.recipe.columns:
            raise InputError(f"{name!r} gives the `folds`, so it is no candidate. Use `exclude`.")
        folds = design.table[name]
    return given | {"folds": own_folds(folds, design.usage.rows_read)}


def _family(options: PosingOptions, formula: str | None = None) -> Family:
    timed = is_survival(formula) or options.time is not None or options.status is not None
    return resolve_family(
        options.family or ("cox" if timed else "gaussian"),
        options.link,
        dispersion=options.dispersion,
        theta=options.theta,
        ties=options.ties,
    )


def _refuse_long_table(options: PosingOptions) -> None:
    if options.imputation_column is not None:
        raise InputError("`imputation_column` is for one long table. Give it to ModelSpace.")


def _posed(prepared: Prepared, family: Family, options: PosingOptions) -> tuple[Design, Problem]:
    design, rows, folds = prepared
    terms = design.terms
    streamed: dict[str, Any] = {"fold_triangles": folds} if folds else {}
    pose: Callable[..., Problem] = partial(
        _problem,
        cov=options.cov,
        lags=options.lags,
        terms=terms,
        family=family,
        forced=terms.with_parents(terms.subset(options.include)),
        convention=options.convention,
        variance=options.variance,
        **streamed,
    )
    if design.incomplete is not None or isinstance(rows, Iterator):
        from varsel.missing import with_imputations  # Complete data should not wait for SciPy.

        each = partial(pose, wrap=with_robust_errors)  # Searches compare the pooled estimates.
        return with_imputations(design, cast(Any, rows), each, options)
    if options.cov or not family.gaussian:  # Fits go back to the rows, so they must be ours.
        design = replace(design, sample=deepcopy(design.sample))
        return design, pose(design.sample)
    return design, pose(rows)


def _problem(
    rows: Any,
    *,
    cov: str | None,
    lags: int | None,
    wrap: Callable[..., Problem] = robust,
    **settings: Any,
) -> Problem:
    return wrap(make_problem(rows, **settings), cov, lags)
