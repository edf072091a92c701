"""A quick test that spares the incumbents most fits whose signs, VIFs or p-values break the rules.

It only rejects, and only where rounding leaves no doubt. `Rules.allow_fit` has the last word.
"""

from typing import NamedTuple, Self

import numpy as np

from varsel.compiled import kernel
from varsel.compiled.lanes import padded, view
from varsel.distributions import critical_value
from varsel.model.problem import Problem
from varsel.search.exact.gaussian.node import sweep
from varsel.search.exact.rules import FREE, IN, OUT, Rules

_DOUBT = 1e-4
_MOST_INFLATION = 1e7  # beyond it, rounding could reach _DOUBT


class Screen(NamedTuple):
    """For the columns of a descent's fixed and free terms, at length 1, and the response."""

    products: np.ndarray
    position: np.ndarray
    """Of each column's term among the free terms, or −1 if it is fixed."""
    sign: np.ndarray
    most_vif: np.ndarray
    tested: np.ndarray
    least_gain: np.ndarray
    """For each number of columns: the share of the RSS that a significant column saves."""

    @staticmethod
    def suits(problem: Problem) -> bool:
        """Whether a model's coefficients and tests are those of least squares on the triangle."""
        plain = problem.fitted is problem and problem.baseline.gaussian
        return plain and problem.estimate(problem.forced).robust_root is None

    @classmethod
    def of(cls, problem: Problem, rules: Rules, state: np.ndarray) -> Self:
        terms, triangle = problem.terms, problem.triangle
        columns = np.flatnonzero(state[terms.owner] != OUT)
        owner, lengths = terms.owner[columns], np.maximum(triangle.norms, 1e-300)
        products = padded(len(columns) + 1, len(columns))
        products[:] = 0
        scaled = triangle.matrix[:, columns] / lengths[columns]
        response = triangle.matrix[:, -1] / lengths[-1]
        products[:, : len(columns)] = np.column_stack([response, scaled]).T @ scaled
        single = np.diff(terms.starts)[owner] == 1
        least_gain = np.zeros(len(columns) + 1)
        if rules.max_p is not None and 0 < 1 - rules.max_p < 1:
            ranks = triangle.intercept + np.arange(len(least_gain))
            residual_dfs = np.maximum(problem.baseline.residual_df(ranks), 1)
            least_gain[:] = [critical_value(1 - rules.max_p, df) ** 2 / df for df in residual_dfs]
        return cls(
            products,
            np.where(state[owner] == IN, -1, np.cumsum(state == FREE)[owner] - 1),
            rules.signs[owner],
            np.where(single, rules.max_vif or np.inf, np.inf),
            single & ~np.isin(owner, problem.forced),
            least_gain,
        )

    def passes(self, finds: np.ndarray) -> np.ndarray:
        passed, size = np.ones(len(finds), bool), len(self.products) + 1
        _screen(self, finds, padded(size + 1, size), np.empty(size, np.intp), passed)
        return passed


@kernel
def _screen(
    screen: Screen, finds: np.ndarray, memory: np.ndarray, members: np.ndarray, passed: np.ndarray
) -> None:
    products, line, swept = view(view(screen.products), 1), view(memory)[0], view(view(memory), 1)
    for find in range(len(finds)):
        count = 0
        for column, position in enumerate(screen.position):
            members[count] = column
            count += position < 0 or finds[find, position] == IN
        # The response goes last. Sweeping the columns leaves −V, the slopes and the RSS.
        for a in range(count):
            for b in range(count):
                swept[a][b] = products[members[a]][members[b]]
            swept[a][count] = swept[count][a] = products[-1][members[a]]
        swept[count][count], regular = 1.0, True
        for k in range(count):
            regular &= swept[k][k] * _MOST_INFLATION > 1
            sweep(swept, k, count + 1, line)
        for k in range(count):
            regular &= -swept[k][k] < _MOST_INFLATION
        least_gain = screen.least_gain[count] * (swept[count][count] - _DOUBT**2) * (1 - _DOUBT)
        for k in range(count if regular else 0):
            column, vif = members[k], -swept[k][k]
            effect = swept[count][k] / np.sqrt(vif)
            if (
                screen.sign[column] * effect < -_DOUBT
                or vif * (1 - _DOUBT) > screen.most_vif[column]
                or (screen.tested[column] and (abs(effect) + _DOUBT**1.5) ** 2 < least_gain)
            ):
                passed[find] = False
