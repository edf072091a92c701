"""Figures that compare models: by size, by their terms, and along a path."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from varsel.show.cells import columns
from varsel.show.plots.canvas import (
    BLUE,
    GREY,
    MOST_ROWS,
    ORANGE,
    Plot,
    as_text,
    canvas,
    named_rows,
    plain,
    room_for,
    shortened,
    titled,
)

_MOST_MODELS = 40
_MOST_LABELS = 25


def criterion_by_size(
    sizes: ArrayLike, values: ArrayLike, label: str, chosen: int | None = None
) -> Plot:
    """A point for each model, joined if each size occurs once. `chosen` is a position."""
    figure, axes = canvas(f"{label} by model size")
    _by_size(axes, sizes, values, label, chosen)
    if chosen is not None:
        axes.legend()
    return figure


def criteria_by_size(
    sizes: ArrayLike, criteria: Mapping[str, tuple[ArrayLike, int | None]]
) -> Plot:
    """Up to four panels, each with a criterion's values and the position of its best."""
    figure = Plot((7.2, 5.6), layout="constrained")
    figure.suptitle("Criteria by model size, each with its best marked", fontsize=11)
    for place, (label, (values, best)) in enumerate(criteria.items(), 1):
        _by_size(plain(figure.add_subplot(2, 2, place)), sizes, values, label, best)
    return figure


def _by_size(axes: Axes, sizes: ArrayLike, values: ArrayLike, label: str, mark: int | None) -> None:
    x, y = np.asarray(sizes), np.asarray(values, float)
    order, style = np.argsort(x), "o-" if len(set(x)) == len(x) else "o"
    axes.plot(x[order], y[order], style, color=BLUE, markersize=4, linewidth=1)
    if mark is not None:
        axes.plot(x[mark], y[mark], "D", color=ORANGE, label="chosen")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.grid(axis="y", alpha=0.3)
    axes.set(xlabel="Number of terms", ylabel=label)


def error_by_penalty(
    penalties: ArrayLike, values: ArrayLike, errors: ArrayLike | None, label: str, chosen: int
) -> Plot:
    """What chose the penalty, with a bar of one standard error to each side if it has them."""
    x, y = np.asarray(penalties, float), np.asarray(values, float)
    figure, axes = canvas(f"{label} by penalty")
    axes.errorbar(x, y, errors, fmt="o", color=BLUE, ecolor=GREY, markersize=3, elinewidth=1)
    axes.plot(x[chosen], y[chosen], "D", color=ORANGE, label="chosen", zorder=3)
    axes.legend()
    _penalty_axis(axes, x)
    axes.set_ylabel(label)
    return figure


def model_map(
    models: Sequence[Sequence[str]], values: ArrayLike, label: str, names: Sequence[str]
) -> Plot:
    """Which of `names` each model holds. The models come best first, and fade in that order."""
    shown = [set(model) for model in models[:_MOST_MODELS]]
    used = set().union(*shown)
    rows = [name for name in names if name in used or len(names) <= MOST_ROWS]
    title = "Terms in each model"
    if len(shown) < len(models):
        title = f"Terms in the best {len(shown)} of {len(models):,} models"
    title = titled(title, len(rows), "first")
    rows = rows[:MOST_ROWS]
    figure, axes = named_rows(title, rows, width=max(3.6, 0.8 + 0.16 * len(shown)))
    figure.set_figheight(figure.get_figheight() + 0.6)
    held = np.array([[name in model for model in shown] for name in rows], bool)
    shade = np.where(held.reshape(len(rows), len(shown)), np.linspace(1, 0.45, len(shown)), 0.04)
    edges = (np.arange(len(shown) + 1) - 0.5, np.arange(len(rows) + 1) - 0.5)
    if rows:
        axes.pcolormesh(*edges, shade, cmap="Blues", vmin=0, vmax=1.1, edgecolors="w", lw=0.5)
    [scores] = columns(pd.DataFrame({"": np.asarray(values, float)[: len(shown)]}))
    axes.set_xticks(range(len(shown)), scores.cells)
    axes.tick_params("x", labelrotation=90, length=0, labelsize=8)
    axes.spines[:].set_visible(False)
    axes.set_xlabel(f"{label} of each model, best first")
    return figure


def step_path(
    actions: Sequence[str], values: ArrayLike, label: str, chosen: int | None = None
) -> Plot:
    """The criterion after each step, from the top down. `chosen` is a position."""
    after = np.asarray(values, float)
    # A long path keeps the steps that lead up to the choice.
    first = max(0, (chosen or 0) + 1 - MOST_ROWS)
    shown = slice(first, first + MOST_ROWS)
    title = titled(
        f"{label} after each step", len(after), "nearest the choice" if first else "first"
    )
    figure, axes = named_rows(title, actions[shown])
    axes.plot(after[shown], range(len(after[shown])), "o-", color=BLUE, markersize=4, linewidth=1)
    if chosen is not None:
        axes.plot(after[chosen], chosen - first, "D", color=ORANGE, label="chosen")
        axes.legend()
    axes.xaxis.set_major_locator(MaxNLocator(5))
    axes.grid(alpha=0.3)
    axes.set_xlabel(label)
    return figure


def lasso_path(penalties: ArrayLike, coefficients: pd.DataFrame, chosen: int | None = None) -> Plot:
    """Each column's coefficient as the penalty falls. The first columns to enter are named."""
    penalty, path = np.asarray(penalties, float), coefficients.to_numpy(float)
    entered = np.flatnonzero(path.any(axis=0))
    entered = entered[np.argsort((path[:, entered] != 0).argmax(axis=0), kind="stable")]
    named, unnamed = entered[:_MOST_LABELS], entered[_MOST_LABELS:]
    named = named[np.argsort(path[-1, named])]
    labels = shortened(coefficients.columns[named])
    title = f"Lasso path (the first {len(named)} to enter are named)" * bool(len(unnamed))
    figure, axes = canvas(
        title or "Lasso path", 5.6 + room_for(labels), max(4, 1.2 + 0.2 * len(named))
    )
    axes.plot(penalty, path[:, unnamed], color=GREY, linewidth=0.5)
    heights = np.linspace(0, 1, 2 * len(named) + 1)[1::2]
    for place, (column, label, height) in enumerate(zip(named, labels, heights, strict=True)):
        colour = colormaps["tab10"](place % 10)
        axes.plot(penalty, path[:, column], color=colour, linewidth=1.3)
        leader = {"arrowstyle": "-", "color": colour, "linestyle": ":", "relpos": (0, 0.5)}
        axes.annotate(
            label,
            (penalty[-1], path[-1, column]),
            (1.12, height),
            textcoords="axes fraction",
            arrowprops=leader | {"patchA": None},
            annotation_clip=False,
            va="center",
            **as_text([label]),
        )
    if chosen is not None:
        axes.axvline(penalty[chosen], color="black", linestyle="--", linewidth=1, label="chosen")
        axes.legend(frameon=False, loc="upper left")
    axes.margins(x=0)
    _penalty_axis(axes, penalty)
    axes.set_ylabel("Standardised coefficient")
    return figure


def _penalty_axis(axes: Axes, penalty: np.ndarray) -> None:
    """It falls to the right, and is logarithmic except for any last stretch down to zero."""
    if (penalty > 0).all():
        axes.set_xscale("log")
    elif (penalty > 0).any():
        least = max(penalty[penalty > 0].min(), 1e-4 * penalty.max())
        axes.set_xscale("symlog", linthresh=10 ** np.ceil(np.log10(least)), linscale=0.4)
    axes.invert_xaxis()
    axes.set_xlabel("Penalty")
