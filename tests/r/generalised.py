import numpy as np
import pandas as pd


def tables():
    rng = np.random.RandomState(5)
    rows = pd.DataFrame(rng.normal(size=(120, 4)), columns=[*"abcd"])
    rows["g"] = rng.choice([*"uvw"], 120)
    mean = np.exp(1.5 + 0.5 * rows.a - 0.25 * rows.b + 0.4 * (rows.g == "w"))
    rows["count"] = rng.poisson(mean * rng.gamma(1.5, 1 / 1.5, 120))
    rows["size"] = rng.gamma(2, mean / 2)
    return {"rows": rows}
