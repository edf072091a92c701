"""The candidate terms: what is set aside or excluded, expansions and groups."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

import pandas as pd

from varsel.data import limits
from varsel.data.coding import Target
from varsel.data.formula.algebra import Product, power, product_name, sum_of
from varsel.data.formula.functions import FACTORS, unwrapped
from varsel.data.formula.syntax import Call, Variable, columns_of, name_of, source_of
from varsel.data.frames import may_be_text
from varsel.data.kinds import HEAD, Kind, doubtful_columns, kind_of, missing_codes, restatements
from varsel.data.options import Options
from varsel.data.usage import missing_code_advice
from varsel.errors import InputError, unknown
from varsel.options.values import as_names


class Candidates(NamedTuple):
    terms: dict[str, tuple[Product, ...]]
    factors: list[Variable]
    squares: dict[Product, Product]
    """For each square that the option added, its variable."""
    set_aside: dict[str, str]
    codes: dict[str, list[str]]
    """What look like codes for a missing value, in the columns set aside for them."""


def candidates_of(
    products: list[Product],
    frame: pd.DataFrame,
    options: Options,
    named: Iterable[Variable],
    target: Target,
    as_given: bool,
) -> Candidates:
    """The terms that these products become. A variable that the user `named` is not set aside.

    With `as_given`, as for arrays, every numeric column is a number and a candidate.
    """
    limits.check(len(products), limits.MAX_COLUMNS, "candidates", "Screen them first.")
    written = products
    products = _without(products, options.exclude)
    members = [name for group in (options.groups or {}).values() for name in as_names(group)]
    wanted = {*named, *options.include, *members}
    factors, set_aside = _judge(products, frame, options.categorical, wanted, as_given)
    products = _without(products, set_aside)
    codes: dict[str, list[str]] = {}
    if not as_given:
        codes = _missing_codes(products, frame, target, options, factors, wanted)
        set_aside |= {name: f"holds {', '.join(each)}" for name, each in codes.items()}
        set_aside |= _restatements(_without(products, codes), frame, target, wanted)
        products = _without(products, set_aside)

    mains = [product for product in products if len(product) == 1]
    squared = (
        [x for (x,) in mains if x not in factors and _is_curved(x, frame)]
        if options.squares
        else []
    )
    squares: dict[Product, Product] = {(_square(x),): (x,) for x in squared}
    pairs = power(mains, 2).values() if options.interactions else ()
    if squares or pairs:
        products = sorted(sum_of([*products, *squares, *pairs]).values(), key=len)
    if options.exclude:
        known = {*frame.columns.tolist(), *map(product_name, [*written, *products])}
        if misspelt := [name for name in options.exclude if name not in known]:
            raise unknown("column or term", misspelt[0], sorted(known))
        products = _without(products, options.exclude)
    return Candidates(_terms(products, options.groups), list(factors), squares, set_aside, codes)


def _without(products: list[Product], names: Collection[str]) -> list[Product]:
    """Leave out the terms of these names, and all that use a column or variable of that name."""
    unwanted = set(names)

    def stays(product: Product) -> bool:
        if len(product) == 1 and isinstance(product[0], str):
            return product[0] not in unwanted
        parts = [name for each in product for name in (name_of(each), *columns_of(each))]
        return unwanted.isdisjoint([product_name(product), *parts])

    return list(filter(stays, products)) if unwanted else products


def _judge(
    products: list[Product],
    frame: pd.DataFrame,
    categorical: Sequence[str],
    wanted: set[Variable],
    as_given: bool,
) -> tuple[dict[Variable, None], dict[str, str]]:
    """The factors, in order, and the columns to set aside with what each is."""
    factors: dict[Variable, None] = {}
    set_aside = {}
    doubtful, declared = doubtful_columns(frame), set(categorical)
    if as_given:
        doubtful = {name for name in doubtful if frame[name].dtype.kind not in "fiu"}
    for variable in dict.fromkeys(each for product in products for each in product):
        if variable in declared or (isinstance(variable, Call) and variable.function in FACTORS):
            factors[variable] = None
        elif variable in doubtful:
            kind = kind_of(column := frame[variable])
            is_labels = kind is Kind.MANY_LEVELS or (
                kind is Kind.IDENTIFIER and may_be_text(column)
            )
            if variable in wanted and is_labels:
                kind = Kind.FACTOR
            if kind is Kind.FACTOR:
                factors[variable] = None
            elif kind is not Kind.NUMBER and variable not in wanted:
                set_aside[name_of(variable)] = kind.value
    return factors, set_aside


def _missing_codes(
    products: list[Product],
    frame: pd.DataFrame,
    target: Target,
    options: Options,
    factors: Iterable[Variable],
    wanted: set[Variable],
) -> dict[str, list[str]]:
    """Suspect codes are refused, unless they are in only a few of many unnamed candidates."""
    variables = [*target.variables, *(each for product in products for each in product)]
    labels = {*map(unwrapped, factors), target.event and target.variable}
    measured = (name for each in variables for name in columns_of(each))
    codes = missing_codes(
        frame, dict.fromkeys(n for n in measured if n not in labels), options.not_missing
    )
    needed = {name for each in (*target.variables, *wanted) for name in columns_of(each)}
    if 10 * len(codes) > len(products) or not needed.isdisjoint(codes):
        raise InputError(missing_code_advice(codes))
    return codes


def _restatements(
    products: list[Product], frame: pd.DataFrame, target: Target, wanted: set[Variable]
) -> dict[str, str]:
    """A response's own value may explain a later one, and a lone candidate hides no other."""
    unnamed = [name_of(p[0]) for p in products if len(p) == 1 and p[0] not in wanted]
    response, *others = dict.fromkeys(columns_of(target.variable))
    found = [] if others or target.lead or not unnamed else restatements(frame, response, unnamed)
    return dict.fromkeys(found if len(found) < len(products) else (), "a function of the response")


def _is_curved(variable: Variable, frame: pd.DataFrame) -> bool:
    """Whether a square can add anything: two values lie on a line, and a basis has its curves."""
    if isinstance(variable, Call):
        return variable.function not in ("poly", "bs", "ns")
    return frame[variable].iloc[:HEAD].nunique() > 2


def _square(variable: Variable) -> Call:
    power = Call("^", (variable, 2.0), source=f"{source_of(variable)}^2")
    return Call("I", (power,), source=f"I({power.source})")


def _terms(
    products: list[Product], groups: Mapping[str, Sequence[str]] | None
) -> dict[str, tuple[Product, ...]]:
    """Each product by its name, and each group in the place of its first member."""
    terms: dict[str, tuple[Product, ...]] = {product_name(p): (p,) for p in products}
    if len(terms) < len(products):
        twice = next(name for p in products if terms[name := product_name(p)] != (p,))
        raise InputError(f"A column and a term are both called {twice!r}. Rename the column.")
    if not groups:
        return terms
    group_of: dict[str, str] = {}
    for group, members in groups.items():
        if not as_names(members):
            raise InputError(f"The group {group!r} has no terms.")
        for member in as_names(members):
            if member not in terms:
                raise unknown("term", member, terms)
            if group_of.setdefault(member, str(group)) != str(group):
                raise InputError(
                    f"{member!r} is in two groups: {group_of[member]!r} and {group!r}."
                )
    if taken := [name for name in group_of.values() if name in terms and name not in group_of]:
        raise InputError(f"The group {taken[0]!r} has the name of another term. Rename it.")
    grouped: dict[str, tuple[Product, ...]] = {}
    for name, term in terms.items():
        name = group_of.get(name, name)
        grouped[name] = grouped.get(name, ()) + term
    return grouped
