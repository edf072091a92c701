"""Missing cells: multiple imputation, and one selection across all the imputations."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from varsel.data.recipe import Design
from varsel.missing.imputations import Chained, Imputations, Supplied
from varsel.missing.problem import Pooled, Pose, selectable
from varsel.model.problem import Problem
from varsel.options.missing import ImputationOptions
from varsel.sample import Sample


def with_imputations(
    design: Design, rows: Sample | Iterator[Sample], pose: Pose, options: ImputationOptions
) -> tuple[Design, Problem]:
    """The problem of a design with gaps, or of the user's imputations, and what was done."""
    imputations: Imputations
    if isinstance(rows, Sample):
        assert design.incomplete is not None
        imputations = Chained.of(design.incomplete, options.imputations, options.seed)
        usage = replace(design.usage, imputations=len(imputations))
    else:
        imputations = given = Supplied.of(rows)
        by_term = np.logical_or.reduceat(given.differs, design.terms.starts, axis=1).sum(axis=0)
        counts = zip([*design.terms.names, design.response], by_term.tolist(), strict=True)
        imputed = {name: count for name, count in sorted(counts, key=lambda c: -c[1]) if count}
        usage = replace(design.usage, imputations=len(given), imputed=imputed, supplied=True)
    problem = selectable(Pooled.across(imputations, pose))
    return replace(design, usage=usage, sample=problem.sample), problem
