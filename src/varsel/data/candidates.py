"""The candidate terms: what is set aside or excluded, expansions and groups."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from varsel.data import limits
from varsel.data.cached import CachedFrame
from varsel.data.coding import Target
from varsel.data.formula.algebra import Product, power, product_name, sum_of, variables_of
from varsel.data.formula.functions import BASES, FACTORS, unwrapped
from varsel.data.formula.syntax import (
    Call,
    Variable,
    columns_of,
    name_of,
    parse,
    shifts_among,
    source_of,
)
from varsel.data.kinds import Kind, doubtful_columns, kind_of
from varsel.data.options import Options
from varsel.data.rows import any_of
from varsel.data.screens import missing_codes, restatements
from varsel.data.usage import missing_code_advice
from varsel.errors import InputError, unknown
from varsel.options.values import as_names

_MOSTLY = 0.55
"""A little over half, so that chance does not set aside a column that lacks every other cell."""


@dataclass
class Candidates:
    """What became of the columns."""

    wanted: set[Variable]
    """The variables that the user named, which are never set aside."""
    factors: set[Variable] = field(default_factory=set)
    blanks: list[Variable] = field(default_factory=list)
    """The factors whose empty cells are a level."""
    squares: dict[Product, Product] = field(default_factory=dict)
    """For each square that the option added, its variable."""
    set_aside: dict[str, str] = field(default_factory=dict)
    codes: dict[str, list[str]] = field(default_factory=dict)
    """What look like codes for a missing value, in the columns set aside for them."""

    def terms(
        self, written: list[Product], table: CachedFrame, options: Options, target: Target
    ) -> dict[str, tuple[Product, ...]]:
        """Judge the columns of these products, and return the terms that they become."""
        limits.check(len(written), limits.MAX_COLUMNS, "candidates", "Screen them first.")
        products = _without(written, options.exclude)
        self._judge(products, table, options)
        self._find_gaps(_without(products, self.set_aside), table, options, target)
        if not options.as_given:
            self._find_codes(_without(products, self.set_aside), table, options, target)
            self._find_restatements(_without(products, self.set_aside), table, target)
        products = _without(products, self.set_aside)

        mains = [product for product in products if len(product) == 1]
        for (x,) in mains if options.squares else ():
            if x not in self.factors and _is_curved(x, table):
                self.squares[parse(f"I({source_of(x)}^2)"),] = (x,)
        pairs = power(mains, 2).values() if options.interactions else ()
        if self.squares or pairs:
            products = sorted(sum_of([*products, *self.squares, *pairs]).values(), key=len)
        if options.exclude:
            known = {*table.types, *map(product_name, [*written, *products])}
            if misspelt := [name for name in options.exclude if name not in known]:
                raise unknown("column or term", misspelt[0], sorted(known))
        return _grouped(_without(products, options.exclude), options.groups)

    def _judge(self, products: list[Product], table: CachedFrame, options: Options) -> None:
        doubtful, declared = doubtful_columns(table), set(options.categorical)
        for each in variables_of(products):
            if each in declared or (isinstance(each, Call) and each.function in FACTORS):
                self.factors.add(each)
            elif isinstance(each, str) and each in doubtful:
                if options.as_given and table.types[each].kind in "fiu":
                    continue
                kind, is_wanted = kind_of(table, each), each in self.wanted
                is_name = kind is Kind.IDENTIFIER and table.types[each].kind in "OUS"
                if kind is Kind.FACTOR or (is_wanted and (is_name or kind is Kind.MANY_LEVELS)):
                    self.factors.add(each)
                elif kind is not Kind.NUMBER and not is_wanted:
                    self.set_aside[name_of(each)] = kind.value

    def _find_gaps(
        self, products: list[Product], table: CachedFrame, options: Options, target: Target
    ) -> None:
        """Most houses have no pool, so a factor's usual blank is a level. A number's cannot be."""
        plain = {
            each: name
            for each in variables_of(products)
            if isinstance(name := unwrapped(each), str)
        }
        gaps = table.gaps(plain.values())
        answered = ~any_of(table.gaps(columns_of(target.variable)), len(table))
        for each, name in plain.items():
            if name in gaps and not shifts_among([name]) and (empty := gaps[name][answered]).any():
                is_mostly = empty.mean() > _MOSTLY
                if each in self.factors and (is_mostly or len(table.levels(name)[1]) == 1):
                    self.blanks.append(each)
                elif is_mostly and each not in self.wanted and not options.as_given:
                    self.set_aside[name] = "empty" if empty.all() else "mostly empty"

    def _find_codes(
        self, products: list[Product], table: CachedFrame, options: Options, target: Target
    ) -> None:
        """Suspect codes are refused, unless they are in only a few of many unnamed candidates."""
        labels = {
            *map(unwrapped, self.factors),
            target.status or (target.event and target.variable),
        }
        labels.add(target.variable if target.classes else None)
        used = columns_of(*target.variables, *variables_of(products))
        self.codes = missing_codes(table, [c for c in used if c not in labels], options.not_missing)
        needed = columns_of(*target.variables, *self.wanted)
        if 10 * len(self.codes) > len(products) or not self.codes.keys().isdisjoint(needed):
            raise InputError(missing_code_advice(self.codes))
        self.set_aside |= {name: f"holds {', '.join(each)}" for name, each in self.codes.items()}

    def _find_restatements(
        self, products: list[Product], table: CachedFrame, target: Target
    ) -> None:
        """A response's own value may explain a later one, and a lone candidate hides no other."""
        names = [name_of(p[0]) for p in products if len(p) == 1 and p[0] not in self.wanted]
        responses = [columns_of(each) for each in (target.variable, target.status) if each]
        found = {
            name: None
            for response, *others in (responses if names and not target.lead else ())
            for name in ([] if others else restatements(table, response, names, self.blanks))
        }
        if len(found) < len(products):
            self.set_aside |= dict.fromkeys(found, "a function of the response")


def _without(products: list[Product], names: Collection[str]) -> list[Product]:
    """Leave out the terms of these names, and all that use a column or variable of that name."""
    unwanted = set(names)

    def stays(product: Product) -> bool:
        if len(product) == 1 and isinstance(product[0], str):
            return product[0] not in unwanted
        names = [product_name(product), *map(name_of, product), *columns_of(*product)]
        return unwanted.isdisjoint(names)

    return list(filter(stays, products)) if unwanted else products


def _is_curved(variable: Variable, table: CachedFrame) -> bool:
    """Whether a square can add anything: two values lie on a line, and a basis has its curves."""
    if isinstance(variable, Call):
        return variable.function not in BASES
    return table.head.frame[variable].nunique() > 2


def _grouped(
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
