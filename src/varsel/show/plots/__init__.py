"""Matplotlib figures from plain tables and arrays. None of them touches pyplot's state."""

# ruff: noqa: E402, F401
from varsel.errors import require

require("matplotlib", "plot")

from varsel.show.plots.canvas import check_format, save
from varsel.show.plots.models import (
    criteria_by_size,
    criterion_by_size,
    error_by_penalty,
    lasso_path,
    model_map,
    step_path,
)
from varsel.show.plots.predictions import calibration, effects, roc, survival
from varsel.show.plots.terms import binned_residuals, coefficients, forest, residuals, shares
