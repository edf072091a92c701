"""Figures of missing cells."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.colors import LinearSegmentedColormap

from varsel.show.plots.canvas import (
    BLUE,
    MOST_ROWS,
    ORANGE,
    Plot,
    as_text,
    named_rows,
    plain,
    shortened,
    titled,
)

_MOST_STRIPES = 1000
_MOST_PANELS, _PANELS_ACROSS = 12, 3
_MOST_BARS = 12


def pattern(gaps: np.ndarray, names: Sequence[str]) -> Plot:
    """`gaps` has a row for each name, the most incomplete first, and a column for each case."""
    title = titled("Missing cells, in orange", len(names), "most incomplete")
    gaps = gaps[:MOST_ROWS]
    labels = [f"{name} ({row.mean():.0%})" for name, row in zip(names, gaps, strict=False)]
    figure, axes = named_rows(title, labels, 6)
    cases = gaps.shape[1]
    edges = np.linspace(0, cases, min(cases, _MOST_STRIPES) + 1).astype(int)
    ordered = gaps[:, np.lexsort(gaps[::-1])]
    shares = np.add.reduceat(ordered, edges[:-1], axis=1, dtype=float) / np.diff(edges)
    colours = LinearSegmentedColormap.from_list("gaps", ["#e4e9ee", ORANGE])
    extent = (0, cases, len(gaps) - 0.5, -0.5)
    axes.imshow(shares, colours, aspect="auto", interpolation="none", vmin=0, vmax=1, extent=extent)
    axes.hlines(np.arange(len(gaps)) + 0.5, 0, cases, colors="white", linewidth=1)
    axes.set_xlabel("Rows, sorted by their pattern of gaps")
    return figure


def imputed_values(
    values: Mapping[str, tuple[np.ndarray, np.ndarray]], levels: Mapping[str, Sequence[str]]
) -> Plot:
    """Each variable's observed values beside its imputed ones. A factor's are codes."""
    names = list(values)[:_MOST_PANELS]
    across = min(len(names), _PANELS_ACROSS)
    down = -(-len(names) // across)
    figure = Plot((max(3 * across, 5), 2.2 * down + 0.8), layout="constrained")
    more = f" (the {len(names)} most incomplete of {len(values):,})" * (len(values) > len(names))
    figure.suptitle(f"Observed and imputed values{more}", fontsize=11)
    for place, (name, title) in enumerate(zip(names, shortened(names), strict=True)):
        axes, (observed, imputed) = plain(figure.add_subplot(down, across, place + 1)), values[name]
        edges = np.histogram_bin_edges(np.append(observed, imputed), _MOST_BARS)
        if name in levels:
            edges = np.arange(len(levels[name]) + 1) - 0.5
            labels = shortened(levels[name]) if len(levels[name]) <= _MOST_BARS else []
            axes.set_xticks(range(len(labels)), labels, rotation=30, ha="right", **as_text(labels))
        weights = [np.full(len(each), 1 / max(len(each), 1)) for each in (observed, imputed)]
        both, kinds = [observed, imputed], ["Observed", "Imputed"]
        axes.hist(both, edges.tolist(), weights=weights, color=[BLUE, ORANGE], label=kinds)
        axes.set_title(title, **as_text([title]))
    figure.supylabel("Share of values", fontsize=9)
    handles = figure.axes[0].get_legend_handles_labels()
    figure.legend(*handles, loc="outside lower center", ncols=2, frameon=False)
    return figure
