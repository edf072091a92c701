"""Predicted probabilities with their outcomes, for rms."""

import numpy as np
import pandas as pd


def tables():
    random = np.random.RandomState(3)
    eta = random.normal(-0.5, 1.3, 300).round(1)
    y = (random.logistic(size=300) < 0.2 + 0.7 * eta).astype(int)
    return {"risks": pd.DataFrame({"eta": eta, "y": y})}
