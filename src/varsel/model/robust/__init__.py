"""Choices and standard errors that allow for unequal variances, clusters and survey designs."""

from varsel.model.robust.problem import robust, with_robust_errors

__all__ = ["robust", "with_robust_errors"]
