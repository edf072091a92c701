"""Tables for the Cox, ordinal and multinomial models."""

import numpy as np
import pandas as pd


def tables():
    random, n = np.random.RandomState(15), 240
    x = random.standard_normal((n, 8))
    x[:, 1:] += 0.5 * x[:, :-1]
    table = pd.DataFrame(x.round(3)).add_prefix("x")
    table["group"] = random.choice(["a", "b", "c"], n)
    eta = table.x0 * 0.6 - table.x3 * 0.4 + table.x5 * 0.15 + (table.group == "c") * 0.7
    life, followed = random.exponential(np.exp(-eta)), random.exponential(2, n)
    table["time"] = np.ceil(np.minimum(life, followed) * 20)
    table["status"] = (life < followed).astype(int)
    table["entry"] = np.floor(table.time * random.uniform(-0.5, 1, n)).clip(0)
    table["site"] = random.choice(["north", "south", "west"], n)
    table["w"] = random.uniform(0.3, 3, n).round(2)
    table["o"] = random.normal(0, 0.3, n).round(2)
    table["family"] = random.randint(40, size=n)
    table["grade"] = np.digitize(eta + random.logistic(size=n), [-1, 0.3, 1.5]) + 1
    utility = np.column_stack([0 * eta, eta, table.x2 * 0.7 - 0.3]) + random.gumbel(size=(n, 3))
    table["kind"] = np.array(["ash", "elm", "oak"])[utility.argmax(axis=1)]
    return {"table": table}
