"""What Rubin's rules add to an estimate: degrees of freedom, missing information and tests."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from varsel.distributions import FTest, joint_test

_LEAST_SHARE = 1e-4
"""The least share of a variance that is put down to the gaps, as in R's mice."""


@dataclass(frozen=True, eq=False)
class Pooling:
    """The two parts of a pooled covariance, each as a square root with a row to a coefficient."""

    imputations: int
    within_root: np.ndarray
    between_root: np.ndarray
    """It includes the factor 1 + 1/m for the finite number of imputations."""
    complete_df: float
    """The residual degrees of freedom that the model would have without gaps."""

    def degrees_of_freedom(self, share: np.ndarray | float) -> np.ndarray:
        """Barnard and Rubin's, where this share of a variance lies between the imputations."""
        share, complete = np.clip(share, _LEAST_SHARE, 1 - 1e-12), max(self.complete_df, 1)
        observed = (complete + 1) / (complete + 3) * complete * (1 - share)
        return 1 / (share**2 / (self.imputations - 1) + 1 / observed)

    def by_coefficient(
        self, uncentred: Callable[[np.ndarray], np.ndarray]
    ) -> dict[str, np.ndarray]:
        """Each coefficient's degrees of freedom and fraction of missing information."""
        roots = uncentred(self.within_root), uncentred(self.between_root)
        within, between = (np.square(root).sum(axis=1) for root in roots)
        with np.errstate(invalid="ignore"):
            share = np.nan_to_num(between / (within + between))
        df = self.degrees_of_freedom(share)
        return {"df": df, "fmi": share + (1 - share) * 2 / (df + 3)}

    def test(self, values: np.ndarray, tested: np.ndarray) -> FTest | None:
        """Li, Raghunathan and Rubin's test, known as D1, that some coefficients are zero.

        It needs few imputations, since it takes only an average from the between part.
        """
        lengths = np.linalg.norm(self.within_root[tested], axis=1)
        if not (len(lengths) and np.isfinite(lengths).all() and lengths.all()):
            return None
        right = np.column_stack([values[tested], self.between_root[tested]]) / lengths[:, None]
        whitened, _, rank, _ = np.linalg.lstsq(self.within_root[tested] / lengths[:, None], right)
        wald, increase = np.square(whitened[:, 0]).sum(), np.square(whitened[:, 1:]).sum() / rank
        df = float(self.degrees_of_freedom(increase / (1 + increase)))
        if (t := rank * (self.imputations - 1)) > 4 and rank > 1:
            large = 4 + (t - 4) * (1 + (1 - 2 / t) / max(increase, _LEAST_SHARE)) ** 2
            df = 1 / (1 / large + (1 + increase) / max(self.complete_df, 1))
        test = joint_test(float(wald / (1 + increase)), int(rank), df)
        assert isinstance(test, FTest) and math.isfinite(df)
        return test
