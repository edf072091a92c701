"""Correlated columns on unequal scales, with a response of each kind."""

import numpy as np
import pandas as pd


def table(rows, columns):
    rng = np.random.RandomState(rows)
    x = rng.normal(size=(rows, columns)) + rng.normal(size=(rows, 1))
    eta = x[:, 0] - x[:, 1] + x[:, 2] / 2
    frame = pd.DataFrame(x * rng.uniform(0.1, 10, columns) + 3).add_prefix("x")
    classes = np.outer(eta, [0, 1, -1]) + np.outer(x[:, 3], [1, 0, 0]) + rng.gumbel(size=(rows, 3))
    return frame.assign(
        gaussian=eta + rng.normal(size=rows),
        binomial=(eta + rng.logistic(size=rows) > 0) * 1,
        poisson=rng.poisson(np.exp(eta / 2)),
        multinomial=np.array(["a", "b", "c"])[classes.argmax(axis=1)],
        time=rng.exponential(np.exp(-eta)),
        status=rng.binomial(1, 0.7, rows),
        fold=np.arange(rows) % 5 + 1,
    )


def tables():
    return {"tall": table(200, 8), "wide": table(50, 120)}
