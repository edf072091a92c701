"""The matrices and runners that the exact search's suites share."""

import io
import shutil
import subprocess

import numpy as np
import pandas as pd

import varsel
from benchmarks.harness import MissingError, Python, R, dataset


def independent(p, rng):
    """Half of the columns matter."""
    X = rng.standard_normal((1000, p))
    return X, X[:, rng.permutation(p)[: p // 2]].sum(axis=1) + rng.standard_normal(1000)


def autoregressive(p, rng):
    """Neighbours have correlation 0.8, and ten evenly spaced columns matter."""
    lags = np.abs(np.subtract.outer(range(p), range(p)))
    X = rng.standard_normal((500, p)) @ np.linalg.cholesky(0.8**lags).T
    return X, X[:, np.linspace(0, p - 1, 10).astype(int)].sum(axis=1) + 3 * rng.standard_normal(500)


def innsbruck():
    """The weather data that comes with lmSubsets."""
    code = "data(IbkTemperature, package = 'lmSubsets'); write.csv(na.omit(IbkTemperature))"
    if shutil.which("Rscript"):
        done = subprocess.run(["Rscript", "-e", code], capture_output=True, text=True)
        if done.returncode == 0:
            return pd.read_csv(io.StringIO(done.stdout), index_col=0)
    raise MissingError("lmSubsets")


def matrix(name, seed=None):
    """iidP, arP, ibk41, or a shared data set whose first column is the response."""
    for prefix, simulate in ("iid", independent), ("ar", autoregressive):
        if name.startswith(prefix):
            p = int(name.removeprefix(prefix))
            return simulate(p, np.random.default_rng(p if seed is None else seed))
    table = (innsbruck() if name == "ibk41" else dataset(name)).to_numpy(float)
    return table[:, 1:].copy(), table[:, 0].copy()


def proved_rss(choice):
    """Of each model with terms. An unproved search gives no answer to agree with."""
    if not choice.optimal:
        raise RuntimeError(f"not proved: {choice.stopped}")
    return choice.table.query("size > 0")["rss"].tolist()


def read(choice):
    """The peers return their tables ready made, so making ours, and the fit, goes on the clock."""
    _ = choice.table, choice.fit
    return choice


def ours(name, X, y, goal, threads=None):
    """`goal` is "AIC", "BIC", the largest size, or None for all sizes."""

    def call():
        space, options = varsel.ModelSpace.from_arrays(X, y), {"threads": threads}
        if isinstance(goal, str):
            return read(space.best(goal, time_limit=None, **options))
        return read(space.best_by_size(max_size=goal, time_limit=None, **options))

    return Python(name, call, proved_rss)


def lm_subsets(X, y, goal):
    data = {"x": X, "y": y}
    if isinstance(goal, str):
        code, answer = f"lmSelect(x, y, penalty = '{goal}')", "deviance(result)"
    else:
        code = "lmSubsets(x, y)" if goal is None else f"lmSubsets(x, y, nmax = {goal + 1})"
        # It also lists the larger models that it met on the way.
        answer = f"with(result$submodel, RSS[SIZE > 1 & SIZE <= {(goal or X.shape[1]) + 1}])"
    return R("lmSubsets", code, data, answer, needs="lmSubsets")


def leaps(X, y):
    """`summary` makes its table. On collinear columns its RSS has only five digits."""
    code = "summary(regsubsets(x, y, nvmax = ncol(x), really.big = TRUE))"
    return R("leaps", code, {"x": X, "y": y}, "result$rss", needs="leaps", cap=20, rtol=1e-4)


def side_by_side(X, y, goal):
    runners = [ours("varsel", X, y, goal), ours("varsel, one thread", X, y, goal, threads=1)]
    with_leaps = goal is None and X.shape[1] < 45  # beyond that it takes many minutes
    return [*runners, lm_subsets(X, y, goal), *[leaps(X, y)] * with_leaps]


def cases(*pairs, seed=None):
    """A suite's `CASES`, from pairs of a matrix's name and a goal."""

    def title(name, goal):
        wanted = goal if isinstance(goal, str) else f"sizes ≤ {goal}" if goal else "all sizes"
        return f"{name}, {wanted}"

    return {
        title(name, goal): lambda name=name, goal=goal: side_by_side(*matrix(name, seed), goal)
        for name, goal in pairs
    }
