"""A panel with clusters, strata and unequal weights, and three kinds of response."""

import numpy as np
import pandas as pd


def tables():
    random, n = np.random.RandomState(14), 360
    firm, year = random.randint(36, size=n), random.randint(30, size=n)
    a = random.randn(n) + random.randn(36)[firm] + random.randn(30)[year]
    b, kind = 50 + random.randn(36)[firm], random.choice(list("pqr"), n)
    eta = 0.4 * a + 0.5 * (kind == "q") + 0.5 * random.randn(36)[firm] + random.randn(30)[year] / 2
    panel = {
        "a": a,
        "b": b,
        "kind": kind,
        "firm": firm,
        "year": year,
        "region": firm % 4,
        "unit": firm // 4,  # its labels repeat from one region to the next
        "lonely": np.where(firm == 0, 9, firm % 4),
        "w": random.lognormal(5, 0.6, n),
        "y": eta + random.randn(n) * (1 + abs(a)),
        "yes": 1 * (random.rand(n) < 1 / (1 + np.exp(-eta))),
        "count": random.poisson(np.exp(eta)),
        "amount": random.gamma(3, np.exp(eta)),
    }
    return {"panel": pd.DataFrame(panel)}
