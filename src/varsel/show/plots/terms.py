"""Figures of one model: its terms, its coefficients and its residuals."""

from collections.abc import Collection

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.ticker import LogLocator, MaxNLocator, PercentFormatter
from numpy.typing import ArrayLike
from scipy.special import ndtri

from varsel.show.plots.canvas import (
    BLUE,
    GREY,
    MOST_ROWS,
    ORANGE,
    Plot,
    canvas,
    named_rows,
    plain,
    titled,
)

_MOST_POINTS = 3000
_RESIDUAL = "Standardised residual"


def shares(values: pd.Series, chosen: Collection[str], label: str) -> Plot:
    """A bar for each term's share, such as its inclusion frequency, the largest on top."""
    shown = values.sort_values(ascending=False, kind="stable").head(MOST_ROWS)
    figure, axes = named_rows(titled(label, len(values), "highest"), shown.index)
    colours = [BLUE if name in chosen else GREY for name in shown.index]
    axes.barh(range(len(shown)), shown, height=0.7, color=colours)
    axes.set_xlim(0, 1)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(axis="x", alpha=0.3)
    key = [Patch(color=BLUE, label="in the chosen model"), Patch(color=GREY, label="not in it")]
    figure.legend(handles=key, loc="outside lower right", ncols=2, frameon=False, fontsize=9)
    return figure


def coefficients(
    table: pd.DataFrame, label: str = "Coefficient", title: str = "Coefficients and intervals"
) -> Plot:
    """Each row's `estimate`, with its interval from `lower` to `upper`."""
    shown = table.iloc[_clearest(table)]
    title = titled(title, len(table), "clearest")
    figure, axes = named_rows(title, shown.index)
    rows = range(len(shown))
    axes.axvline(0, color=ORANGE, linewidth=1)
    axes.hlines(rows, shown["lower"], shown["upper"], color=BLUE, linewidth=1.5)
    axes.plot(shown["estimate"], rows, "o", color=BLUE, markersize=4)
    axes.xaxis.set_major_locator(MaxNLocator(5))
    axes.grid(alpha=0.3)
    axes.set_xlabel(label, wrap=True)
    return figure


def forest(table: pd.DataFrame, ratio: str, what: str) -> Plot:
    """The ratios of a table of coefficients, on a logarithmic axis and written out beside it."""
    name = ratio.replace("_", " ").capitalize()
    logs = table[["estimate", "lower", "upper"]].dropna().clip(-20, 20) / np.log(10)
    figure = coefficients(logs, f"{name}, {what}", f"{name}s")
    axes = figure.axes[0]
    rows = 10 ** logs.iloc[_clearest(logs)].to_numpy()
    low, high = axes.get_xlim()
    ticks = LogLocator(subs=(1, 2, 5) if high - low < 2.5 else (1,), numticks=8).tick_values(
        10**low, 10**high
    )
    if high - low < 0.8:
        ticks = MaxNLocator(5).tick_values(10**low, 10**high)
    ticks = [tick for tick in ticks if 10**low <= tick <= 10**high]
    axes.set_xticks(np.log10(ticks), [f"{tick:g}" for tick in ticks])
    written = [f"{value:#.3g} ({lower:#.3g} to {upper:#.3g})" for value, lower, upper in rows]
    beside = axes.secondary_yaxis("right")
    beside.set_yticks(range(len(rows)), written, fontsize=9)
    beside.tick_params(length=0)
    beside.spines[:].set_visible(False)
    figure.set_figwidth(figure.get_figwidth() + 1.4)
    return figure


def _clearest(table: pd.DataFrame) -> np.ndarray:
    """The positions of the rows that a figure has room for."""
    strength = (table["estimate"] / (table["upper"] - table["lower"])).abs().to_numpy()
    return np.sort(np.argsort(-strength, kind="stable")[:MOST_ROWS])


def binned_residuals(fitted: ArrayLike, residual: ArrayLike, variance: ArrayLike, on: str) -> Plot:
    """The mean residual in bins of the fitted values, which are called `on`."""
    rows = np.array([fitted, residual, variance], float)
    count = int(np.clip(rows.shape[1] ** 0.5, 1, 60))
    bins = np.array_split(rows[:, np.argsort(rows[0], kind="stable")], count, axis=1)
    x, mean, spread = np.array([each.mean(axis=1) for each in bins]).T
    reach = 2 * np.sqrt(spread / [each.shape[1] for each in bins])
    figure, axes = canvas("Binned residuals")
    axes.fill_between(x, -reach, reach, color=GREY, alpha=0.3, label="expected for 95%")
    axes.plot(x, mean, "o", color=BLUE, markersize=4)
    axes.set(xlabel=on, ylabel="Mean of observed less expected")
    axes.legend(frameon=False)
    return figure


def residuals(fitted: ArrayLike, standardised: ArrayLike, leverage: ArrayLike) -> Plot:
    """Residuals against fitted values, normal quantiles and leverage, and their spread."""
    rows = np.array([fitted, standardised, leverage], float)
    rows = rows[:, np.isfinite(rows).all(axis=0)]
    mean, residual, hat = rows[:, np.argsort(rows[1])]
    normal = ndtri((np.arange(len(mean)) + 0.5) / len(mean))
    spread = np.sqrt(np.abs(residual))
    shown = _thinned(hat)

    figure = Plot((7.2, 6), layout="constrained")
    part = f" ({len(shown):,} of {len(mean):,} rows, with the extremes)" * (len(shown) < len(mean))
    figure.suptitle("Residual diagnostics" + part, fontsize=11)
    panels = [
        (mean, residual, "Fitted value", _RESIDUAL),
        (normal, residual, "Normal quantile", _RESIDUAL),
        (mean, spread, "Fitted value", "√|standardised residual|"),
        (hat, residual, "Leverage", _RESIDUAL),
    ]
    grid = [plain(figure.add_subplot(2, 2, place + 1)) for place in range(4)]
    for axes, (x, y, xlabel, ylabel) in zip(grid, panels, strict=True):
        axes.plot(x[shown], y[shown], ".", color=BLUE, alpha=0.45, mew=0, rasterized=True)
        axes.xaxis.set_major_locator(MaxNLocator(4))
        axes.set(xlabel=xlabel, ylabel=ylabel)
    grid[0].axhline(0, color=GREY, linewidth=1)
    grid[1].axline((0, 0), slope=1, color=ORANGE, linewidth=1)
    grid[3].axhline(0, color=GREY, linewidth=1)
    _trend(grid[0], mean, residual)
    _trend(grid[2], mean, spread)
    return figure


def _thinned(leverage: np.ndarray) -> np.ndarray:
    """Of rows in order of residual: an even spread, both tails, and the highest leverages."""
    rows = np.arange(len(leverage))
    if len(rows) <= _MOST_POINTS:
        return rows
    spread = rows[:: len(rows) // _MOST_POINTS + 1]
    return np.unique(np.r_[spread, rows[:100], rows[-100:], np.argsort(leverage)[-100:]])


def _trend(axes: Axes, x: np.ndarray, y: np.ndarray) -> None:
    """Joins the means of up to ten bins of about ten rows or more. Equal x share a bin."""
    if len(x) >= 20:
        bins = np.digitize(x, np.quantile(x, np.linspace(0, 1, min(10, len(x) // 10), False)))
        means = [(x[bins == b].mean(), y[bins == b].mean()) for b in np.unique(bins)]
        axes.plot(*np.transpose(means), color=ORANGE, linewidth=1.2)
