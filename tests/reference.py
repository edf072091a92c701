"""R's answers on generated tables, and on public ones in a `shared` folder beside the checkout."""

import json
from pathlib import Path

import pandas as pd
import pytest
import r_answers

SHARED = Path(__file__).parents[2] / "shared"

needs_shared = pytest.mark.skipif(
    not SHARED.is_dir(), reason="the reference data in ../shared is absent"
)


def data(name):
    if name in (generated := r_answers.tables("classical")):
        return generated[name]
    return pd.read_csv(SHARED / "data" / f"{name}.csv", keep_default_na=False, na_values=[""])


def answers(kind):
    """R's answers of one kind as test parameters: on generated tables, and on any public ones."""
    entries = list(r_answers.answers("classical")[kind])
    if SHARED.is_dir():
        entries += json.loads((SHARED / "reference" / "answers.json").read_text())[kind]
    keys = ("data", "direction", "criterion")
    return [pytest.param(e, id="-".join(e[k] for k in keys if k in e)) for e in entries]
