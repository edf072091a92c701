"""What the problems of the Cox, ordinal and multinomial models have in common."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from varsel.errors import InputError
from varsel.estimate import FIRTH, Estimate
from varsel.model.glm.separation import causes, listed
from varsel.model.glm.span import Span, column_scales
from varsel.model.logits.arrays import Data
from varsel.model.logits.newton import EXACT
from varsel.model.logits.separation import penalise, unbounded_columns
from varsel.model.logits.solver import LogitFit, Solver
from varsel.model.problem import Problem
from varsel.sample import Sample
from varsel.terms import Subset


@dataclass(frozen=True, eq=False, kw_only=True)
class LogitProblem(Problem):
    """Maximum likelihood, where each loss is the logarithm of a sum of exponentials."""

    sample: Sample = field()

    separation: ClassVar[str]
    """How a sentence that names the terms which separate begins."""

    @property
    @abstractmethod
    def data(self) -> Data:
        """The rows, as the kernels take them."""

    @property
    def origin(self) -> np.ndarray:
        """The coefficients from which a fit starts when it knows no better."""
        return np.zeros(self.data.cuts + self.data.x.shape[1] * self.data.predictors)

    @abstractmethod
    def _estimate(self, subset: Subset, solver: Solver, fitted: LogitFit) -> Estimate:
        """The estimate of the solver's last fit."""

    def reaches(self, solver: Solver, directions: np.ndarray) -> np.ndarray:
        """For each row, the most that any unit combination of these directions can strain it."""
        raise NotImplementedError

    def damper(self, solver: Solver) -> Callable[[np.ndarray], Data]:
        """It makes data whose Hessian at the solver's point has a share of each row's weight."""
        raise NotImplementedError

    @cached_property
    def span(self) -> Span:
        return Span.of(self.triangle, self.terms, self.n, self.triangle.intercept)

    @cached_property
    def null(self) -> LogitFit:
        """The model with no terms."""
        fitted = Solver(self.data, self.span, 0, self.origin).fit((), tolerance=EXACT)
        if not fitted.converged:
            raise InputError(
                f"Even the model with no terms cannot be fitted ({self.family.label}). Check that "
                "the offset is on the scale of the linear predictor."
            )
        return fitted

    @property
    def has_firth(self) -> bool:
        return True

    def solver(self, columns: int) -> Solver:
        """A solver of one's own, for models of up to this many design columns."""
        return Solver(self.data, self.span, columns, self.null.coefficients)

    def solve(self, subset: Subset) -> LogitFit:
        return self._solver_for(subset).fit(subset)

    def score(self, subset: Subset) -> tuple[float, int]:
        fitted = self.solve(subset)
        return fitted.deviance, fitted.rank

    def reliable(self, subset: Subset) -> bool:
        solver = self._solver_for(subset)
        return solver.fit(subset).converged and not self._unbounded(solver, subset)

    def estimate(self, subset: Subset, firth: bool = False) -> Estimate:
        solver = self._solver_for(subset)
        fitted = solver.fit(subset, tolerance=EXACT)
        separation, firth = (
            self._described(self._unbounded(solver, subset)),
            firth and fitted.rank > 0,
        )
        fitted = penalise(solver, subset) if firth else fitted
        estimate = self._estimate(subset, solver, fitted)
        if firth:
            notes = filter(None, (separation, FIRTH, *estimate.notes))
            estimate = replace(estimate, notes=tuple(notes))
        elif separation:
            trouble = (
                f"{separation} The likelihood has no maximum, so those coefficients, their "
                "standard errors and p-values mean nothing; the deviance is the limit as they "
                "grow. Use `firth=True` for finite estimates, merge rare levels, or leave those "
                "terms out."
            )
            return replace(estimate, trouble=trouble)
        if not fitted.converged:
            trouble = "The fit did not converge. Look for extreme values in its columns."
            return replace(estimate, trouble=trouble)
        return estimate

    @contextmanager
    def _bare_solver(self) -> Iterator[Solver]:
        """A solver of the model with no terms. It is kept for reuse, by one thread at a time."""
        try:
            solver = self._idle.pop()
        except IndexError:
            solver = self._new_bare_solver()
        yield solver
        self._idle.append(solver)

    def _new_bare_solver(self) -> Solver:
        return self.solver(0)

    @cached_property
    def _idle(self) -> list[Solver]:
        return []

    def _solver_for(self, subset: Subset) -> Solver:
        return self.solver(len(self.terms.columns(subset)))

    def _scaled(self, x: np.ndarray, centre: np.ndarray | float) -> np.ndarray:
        """The design as `Data` holds it."""
        scaled = np.empty((self.n, x.shape[1] + 1))
        np.subtract(x, centre, out=scaled[:, :-1])
        scaled[:, -1] = 1
        scaled *= np.append(column_scales(self.triangle), 1.0)
        return scaled

    def _unscaled(self, solver: Solver, fitted: LogitFit) -> np.ndarray:
        """The parameters on the design's scale, and then the columns of their covariance's root."""
        scales = np.append(column_scales(self.triangle), 1.0)[fitted.columns]
        scales = np.concatenate([np.ones(self.data.cuts), scales.repeat(self.data.predictors)])
        figures = [fitted.coefficients[solver.places], solver.unmixed(solver.root)]
        return np.column_stack(figures) * scales[:, None]

    def _unbounded(self, solver: Solver, subset: Subset) -> list[int]:
        """The terms of the solver's last fit whose coefficients have no limit."""
        columns, owner = unbounded_columns(solver, subset), self.terms.owner
        return sorted(set(owner[columns[columns < len(owner)]].tolist()))

    def _described(self, suspects: list[int]) -> str | None:
        """A sentence that names those of these terms that separate."""

        def unbounded_in(terms: list[int]) -> list[int]:
            solver = self._solver_for(subset := tuple(terms))
            solver.fit(subset, tolerance=EXACT)
            return self._unbounded(solver, subset)

        how = "; by ".join(listed(self.terms, cause) for cause in causes(unbounded_in, suspects))
        return f"{self.separation} by {how}." if how else None
