"""A table with gaps and a response of every kind."""

import numpy as np
import pandas as pd

RESPONSES = {
    "gaussian": "y",
    "binomial": "yes",
    "poisson": "count",
    "negative_binomial": "count",
    "gamma": "days",
    "cox": "Surv(days, died)",
    "ordinal": "grade",
    "multinomial": "grade",
}
CANDIDATES = ["a", "b", "c", "d", "g"]


def complete(seed=0, n=300):
    """The responses depend on a, b and g."""
    rng = np.random.RandomState(seed)
    x = rng.normal(size=(n, 4)) + 0.6 * rng.normal(size=(n, 1))
    frame = pd.DataFrame(x, columns=list("abcd")).assign(g=rng.choice(list("pqr"), n))
    eta = 0.7 * frame.a - 0.7 * frame.b + 1.2 * (frame.g == "q")
    return frame.assign(
        y=eta + rng.normal(size=n),
        yes=1 * (1.5 * eta + rng.logistic(size=n) > 0),
        count=rng.poisson(np.exp(0.7 * eta)),
        days=np.exp(-eta) * rng.gamma(2, size=n),
        died=1 * (rng.uniform(size=n) < 0.8),
        grade=np.digitize(2 * eta + rng.logistic(size=n), [-0.5, 1.5]),
    )


def with_gaps(seed=0, n=300, share=0.2):
    frame, rng = complete(seed, n), np.random.RandomState(seed + 1)
    return frame.assign(**{c: frame[c].mask(rng.uniform(size=n) < share) for c in "acg"})


def completed(count=5):
    """Crude imputations, of the response y too."""
    frame, rng = with_gaps(n=120), np.random.RandomState(2)
    frame.loc[:5, "y"] = np.nan

    def filled(column):
        return column.fillna(pd.Series(rng.choice(column.dropna().tolist(), len(column))))

    return [frame.apply(filled) for _ in range(count)]


def formula(family, right="a + b + c + d + g"):
    return f"{RESPONSES[family]} ~ {right}"
