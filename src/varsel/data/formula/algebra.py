"""The algebra of R's model formulas: from text to products of variables, and their margins."""

import math
from collections.abc import Container, Hashable, Iterable, Mapping, Sequence
from itertools import chain, combinations, pairwise

from varsel.data import limits
from varsel.data.formula.syntax import SHIFTS, Call, Parser, Variable, as_variable, name_of
from varsel.errors import InputError
from varsel.terms import Subset

Product = tuple[Variable, ...]
"""A main effect or an interaction. The empty product is the intercept."""

Sum = dict[Hashable, Product]
"""Products in order, keyed by `identity`."""


def identity(product: Product) -> Hashable:
    """What a:b and b:a have in common."""
    return product if len(product) < 2 else frozenset(product)


def product_name(product: Product) -> str:
    return name_of(product[0]) if len(product) == 1 else ":".join(map(name_of, product))


def variables_of(products: Iterable[Product]) -> list[Variable]:
    return list(dict.fromkeys(chain.from_iterable(products)))


def sum_of(products: Iterable[Product]) -> Sum:
    total: Sum = {}
    for product in products:
        total.setdefault(identity(product), product)
    return total


def power(base: Sequence[Product], order: int) -> Sum:
    """(a + b + c)^2: the products of up to `order` of them."""
    sizes = range(1, min(order, len(base), limits.MAX_ORDER + 1) + 1)
    _check_expansion(sum(math.comb(len(base), size) for size in sizes[1:]))
    return sum_of(_multiply(group) for size in sizes for group in combinations(base, size))


def _cross(left: Sum, right: Sum) -> Sum:
    _check_expansion(len(left) * len(right))
    return sum_of(_multiply((a, b)) for a in left.values() for b in right.values())


def _multiply(products: Iterable[Product]) -> Product:
    product = tuple(variables_of(products))
    limits.check(len(product), limits.MAX_ORDER, "variables in one interaction", "Use fewer.")
    return product


def _check_expansion(count: int) -> None:
    limits.check(count, limits.MAX_EXPANDED_TERMS, "interactions", "Expand fewer variables.")


class Formula:
    """A formula, read in two steps, since what "." stands for depends on the response."""

    def __init__(self, text: str) -> None:
        self._reader = Parser(text)
        if "~" not in text or self._reader.take("~"):
            raise InputError(
                f'The formula {text[:60]!r} has no response. Write it as "y ~ a + b", or "y ~ ." '
                "for all other columns."
            )
        self.response = as_variable(self._reader.expression())
        self._reader.expect("~")
        self.intercept = True
        self.offsets: list[Variable] = []
        self.strata: list[Product] = []
        self.clusters: list[Product] = []
        self.shifts = self._reader.shifts
        self.mentioned: list[Variable] = []
        """Every variable on the right, those after a minus too."""

    def products(self, everything: list[str]) -> list[Product]:
        """Read the right side, with `everything` as the columns that "." stands for."""
        self._everything, self._adding = everything, True
        total = self._sum()
        self._reader.finish()
        return sorted(total.values(), key=len)

    def _sum(self) -> Sum:
        total: Sum = {}
        reader, outer = self._reader, self._adding
        sign: str | None = reader.take("+", "-") or "+"
        while sign:
            self._adding = outer == (sign == "+")
            if reader.next.kind == "number" and reader.next.value in ("0", "1"):
                self.intercept = (reader.advance().value == "1") == self._adding
            elif self._adding and reader.is_at_call("offset"):
                self.offsets += self._variables()
            elif self._adding and reader.is_at_call("strata"):
                self.strata.append(self._grouping())
            elif self._adding and reader.is_at_call("cluster"):
                self.clusters.append(self._grouping())
            elif sign == "+":
                for key, product in self._crossing().items():
                    total.setdefault(key, product)
            else:
                for key in self._crossing():
                    total.pop(key, None)
            sign = reader.take("+", "-")
            if sign == "+":
                sign = reader.take("-") or sign
        self._adding = outer
        return total

    def _crossing(self) -> Sum:
        left = self._interaction()
        while sign := self._reader.take("*", "/", "%in%"):
            right = self._interaction()
            if sign == "*":
                parts = [left, right, _cross(left, right)]
            elif sign == "/":
                parts = [left, _cross(sum_of([_multiply(left.values())]), right)]
            else:
                parts = [_cross(left, sum_of([_multiply(right.values())]))]
            left = sum_of(product for part in parts for product in part.values())
            _check_expansion(len(left))
        return left

    def _interaction(self) -> Sum:
        left = self._power()
        while self._reader.take(":"):
            left = _cross(left, self._power())
        return left

    def _power(self) -> Sum:
        is_variable = self._reader.next.value not in ("(", ".")
        base = self._operand()
        if not self._reader.take("^"):
            return base
        order = self._reader.next.value
        if self._reader.next.kind != "number" or not order.isdigit() or not 0 < float(order) < 100:
            raise self._reader.error("a whole number from 1 to 99")
        self._reader.advance()
        if is_variable and len(base) == 1:
            name = product_name(next(iter(base.values())))
            raise InputError(
                f"In a formula {name}^{order} crosses {name} with itself, which is just {name}. "
                f"For the power, write I({name}^{order})."
            )
        return power(list(base.values()), int(order))

    def _operand(self) -> Sum:
        if self._reader.take("("):
            inner = self._sum()
            self._reader.expect(")")
            return inner
        if (self._reader.next.kind, self._reader.next.value) == ("name", "."):
            self._reader.advance()
            return {(column,): (column,) for column in self._everything}
        if self._reader.is_at_call("offset"):
            raise InputError("An offset can only be added to a formula, with +.")
        return sum_of((each,) for each in self._variables())

    def _variables(self) -> list[Variable]:
        variables = list(map(as_variable, self._reader.variables()))
        self.mentioned += variables
        return variables

    def _grouping(self) -> Product:
        [call] = self._reader.variables()
        assert isinstance(call, Call)
        if call.options or self._reader.next.value in (":", "*"):
            raise InputError(
                f"{call.source} takes only columns, and can only be added. For an effect that "
                "differs between its groups, add an interaction such as x:group."
            )
        return tuple(map(as_variable, call.arguments))


def needs_earlier_rows(formula: str | None) -> bool:
    """Whether it calls lag() or diff()."""
    tokens = Parser(formula or "").tokens
    return any(
        a.kind == "name" and a.value in SHIFTS and b.value == "(" for a, b in pairwise(tokens)
    )


def is_survival(formula: object) -> bool:
    """Whether it is a formula whose response is a time to an event."""
    return isinstance(formula, str) and Parser(formula).is_at_call("Surv")


def parents_of(
    terms: Mapping[str, tuple[Product, ...]], squares: Mapping[Product, Product]
) -> dict[int, Subset]:
    """For each term that has any, all the terms that must be in a model with it."""
    children = [
        (term, product)
        for term, products in enumerate(terms.values())
        for product in products
        if len(product) > 1 or product in squares
    ]
    if not children:
        return {}
    owner = {identity(p): term for term, products in enumerate(terms.values()) for p in products}
    direct: dict[int, set[int]] = {}
    for term, product in children:
        parts = [part for size in range(1, len(product)) for part in combinations(product, size)]
        keys = map(identity, parts or [squares[product]])
        direct.setdefault(term, set()).update({owner[key] for key in keys if key in owner} - {term})
    parents = {}
    for term, found in direct.items():
        # Through a group, a parent may have parents that are no part of the child.
        while more := set().union(*(direct.get(parent, ()) for parent in found)) - found:
            found = found | more
        if term in found:
            raise InputError(
                f"The group {list(terms)[term]!r} and another each hold a part of the other's "
                "interactions. Merge them, or use `hierarchy=False`."
            )
        if found:
            parents[term] = tuple(sorted(found))
    return parents


def uncontrasted(
    terms: Mapping[str, tuple[Product, ...]], factors: Container[Variable], intercept: bool
) -> frozenset[tuple[Product, Variable]]:
    """R's rule: a factor loses its reference level where the product without it is a term."""
    if not factors:
        return frozenset()
    products = [product for term in terms.values() for product in term]
    present = {identity(product) for product in products} | ({()} if intercept else set())
    found = set()
    for product in products:
        for variable in product:
            if variable in factors:
                rest = identity(tuple(each for each in product if each != variable))
                if rest not in present:
                    found.add((product, variable))
                    if not rest:
                        present.add(())  # All its levels together make the intercept.
    return frozenset(found)
