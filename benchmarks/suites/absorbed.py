"""The proved best subset with absorbed factors, against one fit of the full model by pyfixest.

The answer is the full model's first slope, which varsel fits outside the time.
"""

from functools import partial

import numpy as np
import pandas as pd

import varsel
from benchmarks.harness import Python


def panel(rows, candidates, people, firms, mobile, family):
    """People in firms. If they are not `mobile`, they move only to the next firm along."""
    rng = np.random.default_rng(0)
    person, firm = rng.integers(people, size=rows), rng.integers(firms, size=rows)
    if not mobile:
        firm = (person * firms // people + rng.integers(2, size=rows)) % firms
    effects = rng.normal(size=people)[person] + rng.normal(size=firms)[firm]
    columns = {f"x{j}": rng.normal(size=rows) + effects / 2 for j in range(candidates)}
    eta = effects + sum(columns[f"x{j}"] / (j + 2) ** 2 for j in range(candidates // 4))
    y = eta + rng.normal(size=rows) if family == "gaussian" else rng.poisson(np.exp(eta / 3))
    return pd.DataFrame({"y": y, **columns, "person": person, "firm": firm}, copy=False)


def runners(rows, candidates, people, firms, mobile=True, cluster=None, family="gaussian"):
    frame = panel(rows, candidates, people, firms, mobile, family)
    names = [f"x{j}" for j in range(candidates)]

    def ours():
        options = {"absorb": ["person", "firm"], "cluster": cluster, "family": family}
        space = varsel.ModelSpace("y ~ .", frame, **options)
        assert space.best("bic").optimal
        return space

    def theirs():
        import pyfixest

        fit = pyfixest.feols if family == "gaussian" else pyfixest.fepois
        errors = {"CRV1": cluster} if cluster else "iid"
        return fit(f"y ~ {' + '.join(names)} | person + firm", frame, vcov=errors)

    return [
        Python("varsel", ours, lambda space: space.fit(names).coefficients.estimate["x0"]),
        Python("pyfixest", theirs, lambda fit: fit.coef()["x0"], needs="pyfixest", rtol=1e-5),
    ]


CASES = {
    "small: 5,000 x 10, 500 and 20 levels": partial(runners, 5000, 10, 500, 20),
    "tall: 1,000,000 x 40, 100,000 and 1,000 levels": partial(runners, 10**6, 40, 10**5, 1000),
    "clustered: the same": partial(runners, 10**6, 40, 10**5, 1000, cluster="person"),
    "weakly connected: 200,000 x 20, 20,000 and 200 levels": partial(
        runners, 200_000, 20, 20_000, 200, mobile=False
    ),
    "Poisson, clustered: 200,000 x 20, 10,000 and 100 levels": partial(
        runners, 200_000, 20, 10_000, 100, cluster="person", family="poisson"
    ),
}
