"""The figures of a selection."""

from functools import partial

import numpy as np
import pandas as pd

from varsel.criteria import LABELS, resolve
from varsel.errors import InputError, unknown
from varsel.selection.findings import Findings, Origin, predicted, predicting
from varsel.selection.screen import deciding, listed
from varsel.selection.variables import effect_curves, variables_of
from varsel.show import plots
from varsel.show.plots.canvas import Plot

_PREDICTIONS = {"number": "", "survival": "Relative hazard"}
"""What a prediction is called, where that is not a probability. Blank is the response's name."""
_RISKS = (0.1, 0.5, 0.9)
_PANELS = {"rss": 0, "adj_r2": -1, "cp": 1, "deviance": 0, "mcfadden": 0, "aic": 1, "bic": 1}
"""Each panel marks the size at which its criterion times this is least. 0 marks none."""


def figure(choice: Findings, kind: str | None) -> Plot:
    check_kind(kind)
    return _KINDS[kind or ("criterion" if choice.steps.empty else "path")](choice)


def check_kind(kind: str | None) -> None:
    if kind is not None and kind not in _KINDS:
        raise unknown("kind of plot", kind, _KINDS)


def _criterion(choice: Findings) -> Plot:
    table = listed(choice)
    name, label = _measure(choice)
    return plots.criterion_by_size(table["size"], table[name], label, _position(table))


def _map(choice: Findings) -> Plot:
    table = listed(choice)
    name, label = _measure(choice)
    higher_is_better = (
        choice.criterion in LABELS and resolve(choice.criterion, choice.fit.baseline).sign < 0
    )
    table = table.sort_values(name, ascending=not higher_is_better, kind="stable")
    names = list(dict.fromkeys(term for terms in table["terms"] for term in terms))
    return plots.model_map(list(table["terms"]), table[name], label, names)


def _path(choice: Findings) -> Plot:
    steps, path = choice.steps, choice.parts.path
    if steps.empty:
        raise InputError('This search has no path. Plot its "criterion" or its "map".')
    if path is not None and "alpha" in steps:
        return plots.lasso_path(steps["alpha"], path, _position(steps))
    signs = {"add": "+ ", "drop": "- ", "start": "start"}
    moves = [
        signs.get(a, "± ") + term for a, term in zip(steps["action"], steps["term"], strict=True)
    ]
    name, label = _measure(choice)
    return plots.step_path(moves, steps[name], label, _position(steps))


def _coefficients(choice: Findings) -> Plot:
    fit = choice.fit
    slopes = fit.coefficients.loc[fit.standardised.index, ["estimate", "lower", "upper"]]
    label = "Standardised coefficient; the 95% intervals ignore the selection"
    return plots.coefficients(slopes.mul(fit.standardisers, axis=0), label)


def _forest(choice: Findings) -> Plot:
    fit = choice.fit
    if not fit.family.ratio:
        raise InputError(f'A {fit.family.name} model has no ratios. Plot its "coefficients".')
    what = "with a 95% interval that ignores the selection"
    return plots.forest(fit.coefficients.loc[fit.standardised.index], fit.family.ratio, what)


def _effects(choice: Findings) -> Plot:
    fit, origin = choice.fit, _origin(choice)
    predict = partial(predicted, fit, origin.penalised)
    label = _PREDICTIONS.get(fit.family.response, "Probability")
    return plots.effects(
        effect_curves(origin.design, fit.recipe, predict), label or fit.recipe.response
    )


def _panels(choice: Findings) -> Plot:
    table = choice.table if "proved" in choice.table else choice.sizes
    names = [name for name in _PANELS if name in table and table[name].notna().any()]
    panels = {}
    for name in [*names[:-1][:3], names[-1]]:
        values, sign = table[name].to_numpy(), _PANELS[name]
        panels[LABELS[name]] = values, int(np.nanargmin(sign * values)) if sign else None
    return plots.criteria_by_size(table["size"], panels)


def _penalty(choice: Findings) -> Plot:
    if "alpha" not in (table := choice.table):
        raise InputError('This search has no penalty. Plot its "criterion".')
    name, label = _measure(choice)
    errors = table.get(f"{name}_se")
    return plots.error_by_penalty(table["alpha"], table[name], errors, label, _position(table))


def _residuals(choice: Findings) -> Plot:
    fit = choice.fit
    if fit.estimate.predictors:
        raise InputError(
            'A model of classes has no residuals. Plot the "calibration" of `validate`.'
        )
    rows = fit.augment()
    eta = rows[".fitted"].to_numpy()
    # Residuals of events are far from normal, so a normal plot would say nothing.
    if fit.family.binary:
        p = fit.family.mean(eta)
        return plots.binned_residuals(p, rows.iloc[:, 0] - p, p * (1 - p), "Fitted probability")
    if fit.family.response == "survival":
        martingale = rows[".resid"]
        return plots.binned_residuals(eta, martingale, martingale**2, "Log relative hazard")
    return plots.residuals(eta, rows[".std.resid"].to_numpy(), rows[".hat"].to_numpy())


def _survival(choice: Findings) -> Plot:
    origin = _origin(choice)
    model = predicting(choice.fit, origin.penalised)
    model.family.event_times(model.estimate)  # It refuses any other kind of model.
    design = origin.design
    rows = (
        variables_of(design, model.recipe)
        if design.table is None
        else design.table.iloc[design.rows]
    )
    if (strata := model.recipe.strata(rows)) is not None:
        rows = rows[strata == np.bincount(strata).argmax()]
    order = np.argsort(model.predict(rows).to_numpy())
    curves = model.predict(rows.iloc[order[[int(s * len(rows)) for s in _RISKS]]], times="all")
    return plots.survival(curves.set_axis([f"{share:.0%} have less risk" for share in _RISKS]))


def _origin(choice: Findings) -> Origin:
    if not isinstance(choice.parts, Origin):
        raise InputError("This plot needs the data, which a saved model does not hold.")
    return choice.parts


def _measure(choice: Findings) -> tuple[str, str]:
    """The column to draw, and its label."""
    label = choice.criterion_label or LABELS["bic"]
    return deciding(choice), {"cv": "Cross-validated error", "holdout": "Held-out error"}.get(
        label, label
    )


def _position(table: pd.DataFrame) -> int:
    return int(table["chosen"].to_numpy().argmax())


_KINDS = {
    "criterion": _criterion,
    "map": _map,
    "path": _path,
    "coefficients": _coefficients,
    "forest": _forest,
    "effects": _effects,
    "panels": _panels,
    "penalty": _penalty,
    "residuals": _residuals,
    "survival": _survival,
}
