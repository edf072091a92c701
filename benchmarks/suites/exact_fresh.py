"""The exact search on seeds and data that it was not tuned on. The headline ratio is from here."""

from itertools import combinations

import numpy as np
import pandas as pd

from benchmarks.harness import dataset
from benchmarks.subsets import cases, side_by_side


def with_products(name, response, columns, goal):
    """Standardised columns and their pairwise products."""
    frame = dataset(name).dropna()
    x = frame[columns.split()].to_numpy(float)
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    X = np.column_stack([x, *(a * b for a, b in combinations(x.T, 2))])
    return side_by_side(X, frame[response].to_numpy(float), goal)


def lagged_markets():
    returns = np.log(dataset("eustocks")).diff()
    table = pd.concat([returns["DAX"].abs(), returns.abs().shift(range(1, 12))], axis=1).dropna()
    return side_by_side(table.iloc[:, 1:].to_numpy(), table.iloc[:, 0].to_numpy(), None)


CASES = {
    **cases(
        *(("iid15", "BIC"), ("iid15", None), ("iid45", None), ("iid150", "BIC")),
        *(("ar55", None), ("ar80", "BIC")),
        seed=2027,
    ),
    "hitters with products, 45 columns, all sizes": lambda: with_products(
        "hitters", "Salary", "AtBat Hits HmRun Walks Years CRuns CRBI PutOuts Assists", None
    ),
    "ames with products, 55 columns, BIC": lambda: with_products(
        "ames",
        "Sale_Price",
        "Lot_Area Year_Built Gr_Liv_Area Total_Bsmt_SF Garage_Area Full_Bath Fireplaces "
        "Wood_Deck_SF Longitude Latitude",
        "BIC",
    ),
    "eustocks, 44 lagged columns, all sizes": lagged_markets,
}
