"""Moved to varsel.model.problem."""

from varsel.model.problem import make_problem as make_problem
