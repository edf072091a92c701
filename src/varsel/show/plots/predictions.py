"""Figures of predictions: how they move with each variable, and how they match what happened."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from varsel.show.plots.canvas import BLUE, GREY, Plot, as_text, canvas, legend, plain, shortened

_MOST_PANELS, _MOST_LEVELS = 12, 20


def effects(curves: Mapping[str, pd.DataFrame], label: str) -> Plot:
    """A panel for each variable, whose frame has the prediction at each of its values.

    A frame has `prediction` with any `lower` and `upper`, or else a column for each class.
    """
    shown = list(curves.items())[:_MOST_PANELS]
    across = min(len(shown), 2 if len(shown) == 4 else 3)
    down = math.ceil(len(shown) / across)
    figure = Plot((1 + 2.3 * max(across, 2), 0.8 + 2.2 * down), layout="constrained")
    part = f" (the first {len(shown)} of {len(curves)})" * (len(shown) < len(curves))
    figure.suptitle(f"Each variable's effect, with the others typical{part}", fontsize=11)
    figure.supylabel(shortened([label])[0], **as_text([label]))
    grid = figure.subplots(down, across, sharey=True, squeeze=False).ravel()
    for axes, (name, table) in zip(map(plain, grid), shown, strict=False):
        smooth = table.index.dtype.kind == "f"
        table = table if smooth else table.head(_MOST_LEVELS)
        x = table.index if smooth else np.arange(len(table))
        lines = table.drop(columns=["lower", "upper"], errors="ignore")
        axes.plot(x, lines, "-" if smooth else "o", color=BLUE if lines.shape[1] == 1 else None)
        if "lower" in table:
            band = axes.fill_between if smooth else axes.vlines
            band(x, table["lower"], table["upper"], color=BLUE, alpha=0.25 if smooth else 1)
        if smooth:
            axes.xaxis.set_major_locator(MaxNLocator(4))
        else:
            levels = shortened(table.index)
            slant: dict[str, Any] = (
                {"rotation": 40, "ha": "right"} if len("".join(levels)) > 18 else {}
            )
            axes.set_xticks(x, levels, **as_text(levels), **slant)
            axes.margins(x=0.2)
        axes.set_xlabel(shortened([name])[0], **as_text([name]))
    for axes in grid[len(shown) :]:
        axes.remove()
    if lines.shape[1] > 1:
        legend(figure, grid[0].lines, lines.columns)
    return figure


def survival(curves: pd.DataFrame) -> Plot:
    """A curve for each row, whose columns are times."""
    figure, axes = canvas("Predicted survival")
    times, chances = np.append(0, curves.columns), np.insert(curves.to_numpy(), 0, 1, axis=1)
    lines = axes.step(times, chances.T, where="post")
    axes.set(xlabel="Time", ylabel="Chance of no event yet", ylim=(0, 1.02))
    legend(figure, lines, curves.index)
    return figure


def calibration(bins: Mapping[str, pd.DataFrame], what: str = "") -> Plot:
    """For each class, or under "" alone, a frame of `predicted`, `observed` and `std_error`."""
    figure, axes = canvas("Calibration on held-out rows", 4.8, 4.6)
    colour, drawn = BLUE if len(bins) == 1 else None, []
    for x, y, errors in (frame.to_numpy().T for frame in bins.values()):
        drawn.append(axes.errorbar(x, y, 1.96 * errors, fmt="o-", color=colour, ms=4, lw=1))
    axes.axline((x[0], x[0]), slope=1, color=GREY, linestyle="--", linewidth=1)
    axes.set(xlabel=f"Predicted {what}".strip(), ylabel="Observed, with its 95% interval")
    if len(bins) > 1:
        legend(figure, drawn, bins)
    return figure


def roc(false: np.ndarray, true: np.ndarray, area: float) -> Plot:
    figure, axes = canvas(f"ROC curve on held-out rows: AUC {area:.3f}", 4.8, 4.6)
    kept = np.unique(np.linspace(0, len(false) - 1, 2000).astype(int))
    axes.plot(false[kept], true[kept], color=BLUE)
    axes.plot([0, 1], [0, 1], color=GREY, linestyle="--", linewidth=1)
    axes.set(xlabel="1 − specificity", ylabel="Sensitivity", aspect=1)
    return figure
