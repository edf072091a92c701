"""The exact search on what real tables bring: dependent columns, factors, spectra and constraints.

The search was tuned on these. Where no peer can do the job, an easier job of ours stands in.
"""

from functools import partial

import varsel
from benchmarks.harness import Python, R, dataset
from benchmarks.subsets import matrix, proved_rss, read, side_by_side
from benchmarks.suites.census import load


def timed(name, formula, frame, **options):
    def call():
        return proved_rss(varsel.ModelSpace(formula, frame).best("bic", time_limit=None, **options))

    return Python(name, call)


def driving():
    """It has a year beside its dummies, and shares that sum to one."""
    frame, redundant = (
        load("wooldridge", "driving"),
        ["slnone", "sl70plus", "sbsecon", "d03", "d04"],
    )
    return [
        timed("varsel", "totfatrte ~ .", frame),
        timed(
            "varsel, without 5 redundant columns", "totfatrte ~ .", frame.drop(columns=redundant)
        ),
    ]


def spectra():
    frame = load("modeldata", "meats")
    return side_by_side(frame.iloc[:, :100:3].to_numpy(), frame["fat"].to_numpy(), None)


def ames(**options):
    """Beside a numeric problem with as many terms: each factor as its levels' mean prices."""
    frame = dataset("ames")
    factors = frame.select_dtypes(exclude="number")
    scored = frame.assign(**{f: frame.groupby(f)["Sale_Price"].transform("mean") for f in factors})
    return [
        timed("varsel", "Sale_Price ~ .", frame, **options),
        timed("varsel, factors as numbers", "Sale_Price ~ .", scored, **options),
    ]


def best_hundred():
    X, y = matrix("cells")
    space = partial(varsel.ModelSpace.from_arrays, X, y)
    code, data = "lmSelect(x, y, penalty = 'BIC', nbest = 100)", {"x": X, "y": y}
    return [
        Python("varsel", lambda: read(space().best("bic", top=100)), proved_rss),
        R("lmSubsets", code, data, "result$submodel$RSS", needs="lmSubsets"),
    ]


def constrained():
    space = partial(varsel.ModelSpace.from_arrays, *matrix("cells"))
    rules = {"max_vif": 10, "max_p": 0.01, "exclusive": [["x0", "x1"]], "signs": {"x2": 1}}
    return [
        Python("varsel", lambda: proved_rss(space().best(**rules))),
        Python("varsel, unconstrained", lambda: proved_rss(space().best())),
    ]


CASES = {
    "driving, 55 columns of rank 51, BIC": driving,
    "meats, every third channel, all sizes": spectra,
    "ames, 73 terms in 274 columns, BIC": ames,
    "ames, BIC, at most 8 terms": lambda: ames(max_size=8),
    "cells, the best 100 by BIC": best_hundred,
    "cells, BIC, with constraints": constrained,
}
