import runpy
from pathlib import Path

import pandas as pd


def tables():
    frames = runpy.run_path(str(Path(__file__).parents[1] / "incomplete_tables.py"))["completed"]()
    return {"long": pd.concat([frame.assign(m=m) for m, frame in enumerate(frames)])}
