"""Data that is awkward to stream, and what it means to get the answer of memory."""

from dataclasses import replace

import numpy as np
import pandas as pd

FORMULAS = [
    "y ~ a * g + g:h",
    "y ~ g + h + a - 1",
    "y ~ poly(a, 3) + bs(b, df=5) + scale(k)",
    "log(w + 1) ~ I(a^2) + C(k) + offset(b)",
]


def profile(seed=0, n=600):
    """The reference level of g comes last, and one of h is only on rows that are left out."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "id": np.arange(n),
            "a": rng.normal(size=n),
            "b": rng.normal(size=n) + np.linspace(0, 3, n),
            "far": 1e6 + rng.normal(size=n),
            "k": rng.integers(0, 4, n),
            "g": [*rng.choice(["m", "n", "None"], n - 30), *["first"] * 30],
            "h": rng.choice(["u", "v"], n),
            "w": rng.choice([0, 0.5, 1, 3], n),
        }
    )
    frame["y"] = frame.a - frame.b + 2 * (frame.g == "m") + rng.normal(size=n)
    frame.loc[rng.choice(n, 40), "b"] = np.nan
    frame.loc[rng.choice(n, 9), "g"] = None
    frame.loc[200, ["h", "y"]] = "lost", np.nan
    return frame


def pieces(frame, rows):
    return (frame.iloc[start : start + rows] for start in range(0, len(frame), rows))


def assert_same(streamed, in_memory):
    assert streamed.problem.sample is None
    assert replace(streamed.design.usage, notes=()) == in_memory.design.usage
    found, expected = (space.fit(space.terms) for space in (streamed, in_memory))
    pd.testing.assert_frame_equal(found.coefficients, expected.coefficients, rtol=1e-7, atol=1e-9)
    found, expected = (space.forward("cv").table for space in (streamed, in_memory))
    pd.testing.assert_frame_equal(found, expected, rtol=1e-8)
