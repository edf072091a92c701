import numpy as np
import pandas as pd


def tables():
    return {"values": pd.DataFrame({"x": np.random.RandomState(0).gamma(2, size=150).round(6)})}
