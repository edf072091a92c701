"""Penalised paths with 10-fold cross-validation, from data in memory to the chosen coefficients.

adelie needs NumPy 1. To include it, set ADELIE_PYTHON to the Python of an environment that has it.
"""

import os
import subprocess
import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

import varsel
from benchmarks.harness import MissingError, Python, R, Timing
from varsel.folds import fold_labels

ADELIE = """
import sys, time
import adelie, numpy as np

given = dict(np.load(sys.argv[1]))
x, y, family, alphas = given["x"], given["y"], str(given["family"]), given["alphas"]
x = np.asfortranarray((x - x.mean(axis=0)) / x.std(axis=0))
times = []
while sum(times) < 3:
    start = time.perf_counter()
    if family == "cox":
        model = adelie.glm.cox(0 * y, y, given["status"])
    else:
        model = getattr(adelie.glm, family)(y)
    adelie.cv_grpnet(
        x, model, n_folds=10, seed=0, alpha=float(given["l1_ratio"]), intercept=family != "cox",
        min_ratio=alphas[-1] / alphas[0], lmda_path_size=len(alphas), progress_bar=False,
    )
    times.append(time.perf_counter() - start)
print(np.median(times))
"""


@dataclass(frozen=True)
class Adelie:
    """It gets standardised columns and varsel's grid. Its folds differ, so nothing is compared."""

    given: dict
    name: str = "adelie"

    def measure(self, cap, memory):
        if not (python := os.environ.get("ADELIE_PYTHON")):
            raise MissingError("adelie")
        with tempfile.TemporaryDirectory() as folder:
            np.savez(path := Path(folder, "given.npz"), **self.given)
            words = [python, "-I", "-c", ADELIE, path]
            try:
                # The extra seconds are for its imports.
                done = subprocess.run(words, capture_output=True, check=True, timeout=cap + 10)
            except subprocess.TimeoutExpired:
                return Timing(cap, stopped=True)
        return Timing(float(done.stdout.split()[-1]))


def validated(n, p, family, correlation=0.0, l1_ratio=1.0):
    """glmnet has the same folds, and must find the same least error or, for Cox, penalty."""
    rng = np.random.default_rng(n + p)
    x = rng.normal(size=(n, p)) + rng.normal(size=(n, 1)) * (correlation / (1 - correlation)) ** 0.5
    eta, status = x[:, :10] @ np.resize([1.0, -1.0], 10), rng.binomial(1, 0.7, n) * 1.0
    y = {
        "gaussian": eta + rng.normal(size=n),
        "binomial": (eta + 2 * rng.logistic(size=n) > 0) * 1.0,
        "cox": rng.exponential(np.exp(-eta / 2)),
    }[family]
    cox = family == "cox"

    def ours():
        options = {"status": status} if cox else {}
        space = varsel.ModelSpace.from_arrays(x, y, family=family, **options)
        choice = space.lasso("cv", l1_ratio=l1_ratio)
        return choice, choice.shrunken

    def answer(result):
        table = result[0].table
        return table["alpha" if cox else "cv"][table["chosen"]].item()

    data = {"x": x, "y": y, "status": status}
    response = "survival::Surv(y, status)" if cox else "y"
    code = f'cv.glmnet(x, {response}, family = "{family}", alpha = {l1_ratio}, foldid = fold%s)'
    theirs = "result$lambda.min" if cox else "min(result$cvm)"
    folded, alphas = data | {"fold": fold_labels(0, n) + 1}, ours()[0].table["alpha"].to_numpy()
    peer = {"answer": theirs, "needs": "glmnet", "rtol": 0.1 if cox else 0.01}
    glmnet = partial(R, data=folded | {"alphas": alphas}, **peer)
    return [
        Python("varsel", ours, answer),
        glmnet("glmnet", code % ""),
        glmnet("glmnet on varsel's grid", code % ", lambda = alphas"),
        Adelie(data | {"family": family, "alphas": alphas, "l1_ratio": l1_ratio}),
    ]


CASES = {
    f"{name}, {n:,} × {p:,}{more}": partial(validated, n, p, family, correlation)
    for name, family in (("Gaussian", "gaussian"), ("logistic", "binomial"), ("Cox", "cox"))
    for n, p in ((5_000, 100), (200, 10_000))
    for more, correlation in (("", 0.0), (", correlation 0.5", 0.5))
} | {"logistic elastic net, 200 × 10,000": partial(validated, 200, 10_000, "binomial", 0.0, 0.5)}
