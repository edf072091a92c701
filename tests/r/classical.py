"""Tables on which R's fits, best subsets and stepwise paths are stored."""

import numpy as np
import pandas as pd


def tables():
    random = np.random.RandomState(7)
    n = 120
    x = random.normal(size=(n, 9)) + 0.8 * random.normal(size=(n, 1))
    numbers = pd.DataFrame(x.round(3), columns=[f"x{j}" for j in range(9)])
    signal = x @ [1.0, -0.7, 0.4, 0.25, 0.15, 0, 0, 0, 0]
    numbers["y"] = (signal + random.normal(size=n)).round(3)

    mixed = numbers.iloc[:, :4].assign(
        g=random.choice(["a", "b", "c"], n), h=random.choice(["no", "yes"], n)
    )
    signal = 0.6 * x[:, 0] + 0.7 * (mixed["g"] == "c") + 0.6 * x[:, 1] * (mixed["h"] == "yes")
    return {
        "numbers": numbers,
        "mixed": mixed.assign(y=(signal + random.normal(size=n)).round(3)),
        "events": mixed.assign(y=(random.logistic(size=n) < 1.5 * signal).astype(int)),
        "counts": mixed.assign(y=random.poisson(np.exp(signal / 2))),
    }
