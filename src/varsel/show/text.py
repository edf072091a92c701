"""A page as plain text, for a terminal or a file."""

import re
import shutil
from collections.abc import Iterable
from itertools import zip_longest

from rich.cells import cell_len

from varsel.show.blocks import Block, Facts, Heading, Notice, Sentence, Table
from varsel.show.cells import Cells, cell, columns, visible

_GAP = "  "
_NARROWEST_WRAP = 28


def render(page: Iterable[Block], width: int | None = None) -> str:
    """Prose and lists of names wrap to the width. Numbers and names are never cut."""
    width = width or min(shutil.get_terminal_size((100, 0)).columns, 120)
    lines: list[str] = []
    previous = None
    for block in page:
        runs_on = isinstance(previous, Heading) or type(previous) is type(block) is Sentence
        if previous and not runs_on:
            lines.append("")
        lines += _lines(block, width)
        previous = block
    return "\n".join(line.rstrip() for line in lines)


def _lines(block: Block, width: int) -> list[str]:
    match block:
        case Heading(text):
            lines = _wrap(visible(text), width)
            return [*lines, "-" * max(map(cell_len, lines))]
        case Sentence(text):
            return _wrap(visible(text), width)
        case Notice(text):
            return ["! " + line for line in _wrap(visible(text), width - 2)]
        case Facts(values):
            labels = Cells("", [visible(label) for label in values], False)
            return _grid([labels, Cells("", [cell(v) for v in values.values()], False)], width)[1:]
        case Table(frame, caption):
            return (_wrap(visible(caption), width) if caption else []) + _grid(
                columns(frame), width
            )


def _grid(table: list[Cells], width: int) -> list[str]:
    """The header and the rows. The widest column of text wraps, to make room for the rest."""
    widths = [max(map(cell_len, (column.header, *column.cells))) for column in table]
    texts = [[[text] for text in (column.header, *column.cells)] for column in table]
    excess = sum(widths) + len(_GAP) * (len(table) - 1) - width
    prose = [position for position, column in enumerate(table) if not column.numeric]
    if excess > 0 and prose:
        widest = max(prose, key=widths.__getitem__)
        room = max(widths[widest] - excess, _NARROWEST_WRAP)
        texts[widest] = [_wrap(text, room) for (text,) in texts[widest]]
        widths[widest] = max(cell_len(line) for lines in texts[widest] for line in lines)
    return [
        _GAP.join(map(_pad, line, widths, (column.numeric for column in table)))
        for row in zip(*texts, strict=True)
        for line in zip_longest(*row, fillvalue="")
    ]


def _pad(text: str, width: int, right: bool) -> str:
    padding = " " * (width - cell_len(text))
    return padding + text if right else text + padding


def _wrap(text: str, width: int) -> list[str]:
    """Break at spaces, counting the cells that wide characters take."""
    lines = [""]
    for word in re.findall(r" *[^ ]+", text):
        if lines[-1] and cell_len(lines[-1] + word) > width:
            lines.append(word.lstrip(" "))
        else:
            lines[-1] += word
    return lines
