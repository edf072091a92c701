"""How good the best models found on wide data are, beside abess: python -m benchmarks.incumbents"""

import time

import abess
import numpy as np

import varsel

SIZES = range(1, 16)
SECONDS = 5

# rows, columns, correlation of neighbours, true terms, noise
PROBLEMS = [
    (50, 200, 0.0, 5, 1),
    (100, 500, 0.5, 10, 2),
    (100, 1000, 0.9, 10, 2),
    (200, 2000, 0.0, 15, 3),
    (60, 100, 0.8, 10, 1),
    (150, 5000, 0.7, 8, 1),
    (80, 300, 0.95, 12, 3),
    (100, 2000, 0.0, 0, 1),
    (300, 1000, 0.6, 30, 4),
    (200, 20000, 0.3, 10, 2),
]


def simulate(seed, n, p, correlation, signals, noise):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p))
    for j in range(1, p):
        X[:, j] = correlation * X[:, j - 1] + (1 - correlation**2) ** 0.5 * X[:, j]
    effects = rng.choice([-1.0, 1.0], signals)
    return X, X[:, rng.choice(p, signals, replace=False)] @ effects + rng.normal(0, noise, n)


def abess_columns(X, y, size):
    return abess.LinearRegression(support_size=[size]).fit(X, y).coef_ != 0


def rss(chosen, y):
    return np.linalg.lstsq(np.column_stack([np.ones(len(y)), chosen]), y)[1][0]


def timed(call):
    start = time.perf_counter()
    return call(), time.perf_counter() - start


def compare(X, y):
    """Each side's time, and the ratio of their RSS at each size."""
    options = {"max_size": SIZES[-1], "time_limit": SECONDS}
    table, ours = timed(lambda: varsel.ModelSpace.from_arrays(X, y).best_by_size(**options).table)
    models, theirs = timed(lambda: [abess_columns(X, y, size) for size in SIZES])
    ratios = table.set_index("size")["rss"][list(SIZES)] / [rss(X[:, held], y) for held in models]
    return ours, theirs, ratios


def main():
    compare(*simulate(0, 30, 40, 0.0, 3, 1))  # Neither side pays for loading its code.
    print("| rows × columns | varsel, s | abess, s | better | tied | worse | mean RSS ratio |")
    print("|---" * 7 + "|")
    for seed, shape in enumerate(PROBLEMS):
        ours, theirs, ratios = compare(*simulate(seed, *shape))
        better, worse = (ratios < 1 - 1e-9).sum(), (ratios > 1 + 1e-9).sum()
        counts = better, len(ratios) - better - worse, worse
        cells = f"{shape[0]} × {shape[1]:,}", f"{ours:.2f}", f"{theirs:.2f}", *map(str, counts)
        print(f"| {' | '.join(cells)} | {ratios.mean():.3f} |")


if __name__ == "__main__":
    main()
