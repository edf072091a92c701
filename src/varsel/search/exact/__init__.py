"""The proved best subset, by branch and bound. docs/exact-search.md derives the method."""

from varsel.search.exact.best_subset import BestSubset

__all__ = ["BestSubset"]
