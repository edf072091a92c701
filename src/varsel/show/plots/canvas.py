"""What all figures share: colours, sizes that follow the labels, and names that stay text."""

import io
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from rich.cells import cell_len

from varsel.errors import InputError
from varsel.output import PathLike, replacing
from varsel.show.cells import visible

BLUE, ORANGE, GREY = "#1f5f99", "#d9730d", "#9aa3ab"
MOST_ROWS = 100
"""A figure with a row for each name shows no more than this, and its title says so."""

_FORMATS = (".png", ".svg", ".pdf", ".eps", ".jpg", ".jpeg", ".tif", ".tiff")
_LONGEST_NAME = 48
_ROW_INCHES = 0.19
_LETTER_INCHES = 0.07


class Plot(Figure):
    """A figure that a notebook shows even if pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()


def check_format(path: PathLike) -> None:
    if Path(path).suffix.lower() not in _FORMATS:
        raise InputError(f"Cannot write a plot to {str(path)!r}. End it in {', '.join(_FORMATS)}.")


def save(figure: Figure, path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    """Write the figure atomically, in the format that the file's ending names."""
    check_format(path)
    with replacing(path, inputs) as draft:
        figure.savefig(draft, format=Path(path).suffix[1:], dpi=150)


def canvas(title: str, width: float = 6.4, height: float = 4) -> tuple[Plot, Axes]:
    figure = Plot((width, height), layout="constrained")
    figure.suptitle(title, fontsize=11)
    return figure, plain(figure.add_subplot())


def plain(axes: Axes) -> Axes:
    axes.spines[["top", "right"]].set_visible(False)
    axes.tick_params(labelsize=9)
    axes.set_axisbelow(True)
    return axes


def named_rows(title: str, names: Iterable[object], width: float = 4.4) -> tuple[Plot, Axes]:
    """Axes `width` inches wide with a row for each name, the first on top."""
    labels = shortened(names)
    figure, axes = canvas(title, width + room_for(labels), 1.6 + _ROW_INCHES * len(labels))
    axes.set_yticks(range(len(labels)), labels, **as_text(labels))
    axes.set_ylim(max(len(labels), 1) - 0.5, -0.5)
    axes.tick_params("y", length=0)
    axes.tick_params("x", labeltop=len(labels) > 30)
    return figure, axes


def legend(figure: Figure, lines: Sequence[Any], names: Iterable[object]) -> None:
    """A key below the figure, whose names stay text."""
    labels = shortened(names)
    key = figure.legend(
        lines, [" "] * len(labels), loc="outside lower center", ncols=min(len(labels), 4)
    )
    for entry, label in zip(key.get_texts(), labels, strict=True):
        entry.set(text=label, **as_text(labels))


def titled(title: str, total: int, kept: str) -> str:
    """The title of a figure that has `total` rows to show, and keeps the `kept` ones."""
    return title if total <= MOST_ROWS else f"{title} (the {MOST_ROWS} {kept} of {total:,})"


def shortened(names: Iterable[object]) -> list[str]:
    """Long names lose their middle, unless that would make two of them alike."""
    whole = [visible(str(name)) for name in names]
    half = _LONGEST_NAME // 2
    cut = [f"{n[:half]}…{n[1 - half :]}" if len(n) > _LONGEST_NAME else n for n in whole]
    uses = Counter(cut)
    return [short if uses[short] == 1 else name for name, short in zip(whole, cut, strict=True)]


def room_for(labels: Sequence[str]) -> float:
    """Inches that the widest label takes."""
    return 0.4 + _LETTER_INCHES * max(map(cell_len, labels), default=0)


def as_text(labels: Sequence[str]) -> dict[str, Any]:
    """Text properties under which `$` starts no formula and each letter has a font."""
    families = {"sans-serif": None}
    for letter in sorted(set("".join(labels))):
        if not letter.isascii():
            families[_family_with(letter)] = None
    return {"parse_math": False, "usetex": False, "fontfamily": list(families), "fontsize": 9}


@cache
def _family_with(letter: str) -> str:
    fonts = font_manager.fontManager.ttflist
    for font in sorted(fonts, key=lambda font: (font.name != "DejaVu Sans", font.name)):
        placeholder = font.name.startswith("Last Resort")
        if not placeholder and font_manager.get_font(font.fname).get_char_index(ord(letter)):
            return font.name
    return "sans-serif"
