"""The proved best subset, by branch and bound. docs/derivations derives its bounds."""

from varsel.search.exact.best_subset import BestSubset

__all__ = ["BestSubset"]
