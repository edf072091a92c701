"""The right kind of problem for a family."""

from typing import Any

from varsel.families import GAUSSIAN, Family
from varsel.linalg import Triangle
from varsel.model.linear import LinearProblem
from varsel.model.problem import Problem
from varsel.sample import Sample
from varsel.terms import Terms


def make_problem(
    rows: Sample | Triangle, terms: Terms, family: Family = GAUSSIAN, **settings: Any
) -> Problem:
    """`settings` are a problem's other fields, such as `forced`, `convention` and `variance`."""
    if isinstance(rows, Triangle):
        return LinearProblem(triangle=rows, terms=terms, **settings)
    if family.gaussian:
        return LinearProblem.of(rows, terms, **settings)

    from varsel.model.glm import GeneralisedProblem

    return GeneralisedProblem.of(rows, terms, family=family, **settings)
