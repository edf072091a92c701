"""The figures of a selection."""

import pandas as pd

from varsel.criteria import LABELS, resolve
from varsel.errors import InputError, unknown
from varsel.selection.findings import Findings
from varsel.selection.screen import deciding, listed
from varsel.show import plots
from varsel.show.plots.canvas import Plot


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


def _residuals(choice: Findings) -> Plot:
    rows = choice.fit.augment()
    return plots.residuals(*(rows[name].to_numpy() for name in (".fitted", ".std.resid", ".hat")))


def _measure(choice: Findings) -> tuple[str, str]:
    """The column to draw, and its label."""
    return deciding(choice), choice.criterion_label or LABELS["bic"]


def _position(table: pd.DataFrame) -> int:
    return int(table["chosen"].to_numpy().argmax())


_KINDS = {
    "criterion": _criterion,
    "map": _map,
    "path": _path,
    "coefficients": _coefficients,
    "residuals": _residuals,
}
