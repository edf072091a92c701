"""Chained equations beside R's mice, for the same number of sweeps, and the whole call on nhefs.

mice runs with its defaults. The draws differ, so no answer is compared.
"""

from functools import partial

import numpy as np
import pandas as pd

import varsel
from benchmarks.harness import Python, R
from benchmarks.suites.census import load
from varsel.missing.chains import Chain
from varsel.parallel import single_threaded_blas


def simulated(rows, columns, incomplete, factors=0):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, columns)) + rng.normal(size=(rows, 1))
    frame = pd.DataFrame(x).add_prefix("x").assign(y=x[:, :3].sum(axis=1) + rng.normal(size=rows))
    for name in frame.columns[:factors]:
        frame[name] = pd.qcut(frame[name], 4, list("abcd"))
    lacking = frame.columns[:incomplete]
    frame[lacking] = frame[lacking].mask(rng.random((rows, incomplete)) < 0.2)
    return frame


def nhefs():
    """The columns that the default call imputes or imputes from."""
    frame = load("causaldata", "nhefs").drop(columns="wt82").dropna(subset="wt82_71")
    names = varsel.ModelSpace("wt82_71 ~ .", frame, incomplete="impute", imputations=2).terms
    return frame[names].assign(y=frame["wt82_71"])


def sweeps(make, count):
    frame = make()
    candidates = frame.drop(columns="y")
    factors = [dtype.kind == "O" for dtype in candidates.dtypes]

    def coded(column):
        return column.factorize()[0] + np.where(column.isna(), np.nan, 0)

    def impute():
        pairs = zip(candidates.items(), factors, strict=True)
        values = np.column_stack([coded(c) if is_factor else c for (_, c), is_factor in pairs])
        with single_threaded_blas():
            chain = Chain(values, factors, frame[["y"]].to_numpy(), np.random.default_rng(0))
            return [chain.sweep(afresh=sweep == 0) for sweep in range(count)]

    code = f"suppressWarnings(mice(d, m = 1, maxit = {count}, printFlag = FALSE))"
    return [Python("varsel", impute), R("mice", code, {"d": frame}, needs="mice")]


def whole_call(response, family, **options):
    frame = load("causaldata", "nhefs")

    def call():
        return varsel.ModelSpace(f"{response} ~ .", frame, family=family, **options).best().fit

    return [Python("varsel", call)]


CASES = {
    "100 sweeps, 1,566 × 24, 10 incomplete": partial(sweeps, partial(simulated, 1566, 24, 10), 100),
    "20 sweeps, the same with 4 factors": partial(sweeps, partial(simulated, 1566, 24, 10, 4), 20),
    "20 sweeps, 20,000 × 40, 20 incomplete": partial(
        sweeps, partial(simulated, 20_000, 40, 20), 20
    ),
    "20 sweeps, nhefs": partial(sweeps, nhefs, 20),
    "nhefs, wt82_71: impute, prove and pool": partial(
        whole_call, "wt82_71", "gaussian", exclude="wt82"
    ),
    "nhefs, death: impute, prove and pool": partial(whole_call, "death", "binomial"),
}
