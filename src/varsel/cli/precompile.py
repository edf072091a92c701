"""Compiling every kernel ahead of its use, by running each search on a small table."""

import numpy as np
import pandas as pd

from varsel.compiled.dispatch import Kernel
from varsel.space import ModelSpace


def compile_all() -> None:
    """Put the machine code of every search and model on disk, so that no later run waits for it."""
    patient, Kernel.patient = Kernel.patient, False
    try:
        _run_everything()
    finally:
        Kernel.patient = patient


def _run_everything() -> None:
    random = np.random.RandomState(0)
    x = random.randn(20_000, 40)
    ModelSpace.from_arrays(x, random.randn(len(x)))  # large tables are compressed in another way
    frame = pd.DataFrame(x[:120, :8]).add_prefix("x")
    frame["kind"] = random.choice(["a", "b", "c"], len(frame))
    frame["y"] = random.poisson(np.exp(frame.x0 / 2))
    for family in "gaussian", "poisson":
        for formula in "y ~ . + x0:x1", "y ~ . + I(x0 + x1)":
            space = ModelSpace(formula, frame, family=family)
            space.best(max_vif=10, signs={"x0": 1})
            space.best_by_size()
            space.stepwise()
            space.backward()
            space.stepwise("p", test="score" if family == "poisson" else "lr")
            space.forward("cv")
    ModelSpace("y ~ .", frame).lasso()
