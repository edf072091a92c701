"""Forward, backward and stepwise selection, on one engine."""

from varsel.search.stepwise.procedure import Stepwise

__all__ = ["Stepwise"]
