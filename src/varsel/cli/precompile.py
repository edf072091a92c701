"""Compiling every kernel ahead of its use, by running each search on a small table."""

import numpy as np
import pandas as pd

from varsel.compiled import expect_much_work
from varsel.space import ModelSpace


def compile_all() -> None:
    """Put the machine code of every search and model on disk, so that no later run waits for it."""
    expect_much_work()
    random = np.random.RandomState(0)
    x = random.randn(20_000, 40)
    ModelSpace.from_arrays(x, random.randn(len(x)))  # large tables are compressed in another way
    frame = pd.DataFrame(x[:120, :8]).add_prefix("x")
    frame["kind"] = random.choice(["a", "b", "c"], len(frame))
    frame["y"] = random.poisson(np.exp(frame.x0 / 2))
    frame["grade"] = pd.qcut(frame.x0 + random.randn(len(frame)), 3, labels=False)
    frame["time"], frame["unit"] = random.exponential(np.exp(frame.x0)), frame.index // 2
    terms = "x0 + x1 + x2 + x3 + x4 + x5 + x6 + x7 + kind"
    responses = {"gaussian": "y", "poisson": "y", "multinomial": "grade", "cox": "Surv(time)"}
    for family, response in responses.items():
        for more in "x0:x1", "I(x0 + x1)":
            space = ModelSpace(f"{response} ~ {terms} + {more}", frame, family=family)
            space.best(max_vif=10, signs={"x0": 1})
            space.best_by_size()
            space.backward()
            space.stepwise("p", test="score" if family == "poisson" else "lr")
            space.lasso("cv", folds=2)
            space.lasso(l1_ratio=0.5)
    ModelSpace(f"Surv(time) ~ {terms}", frame, cluster="unit").best()
    ModelSpace(f"y ~ {terms}", frame).infer()
    ModelSpace.from_arrays(x[:120, :8], frame.y).lasso()
    counts = random.poisson(np.exp(x[:, :10].sum(axis=1) / 50))
    ModelSpace.from_arrays(x[:, :24], counts, family="poisson").best()
