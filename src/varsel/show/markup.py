"""A page as Markdown or LaTeX, for a paper. Users' names stay text in both."""

import re
from collections.abc import Iterable

import pandas as pd

from varsel.show.blocks import Block, Facts, Heading, Notice, Sentence, Table
from varsel.show.cells import Cells, cell, columns, visible

_LATEX = str.maketrans(
    {sign: rf"\{sign}" for sign in "&%$#_{}"}
    | {sign: f"{{{sign}}}" for sign in "[]*"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": "$<$", ">": "$>$", "|": "$|$", "²": "$^2$", "−": "$-$", "×": r"$\times$"}
    | {"÷": r"$\div$", "≤": r"$\le$", "±": r"$\pm$", "χ": r"$\chi$", "θ": r"$\theta$"}
    | {"ĉ": r"$\hat{c}$", "Δ": r"$\Delta$"}
)


def markdown(page: Iterable[Block]) -> str:
    def text(plain: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|#$&~])", r"\\\1", visible(plain))

    def table(parts: list[Cells]) -> str:
        rules = ["---:" if part.numeric else ":---" for part in parts]
        header, *rows = ([*map(text, row)] for row in _rows(parts))
        return "\n".join(f"| {' | '.join(row)} |" for row in (header, rules, *rows))

    pieces = []
    for block in page:
        match block:
            case Heading(words):
                pieces.append(f"### {text(words)}")
            case Sentence(words) | Notice(words):
                pieces.append("> " * isinstance(block, Notice) + text(words))
            case Facts(values):
                pieces.append("\n".join(f"- {text(f'{k}: {cell(v)}')}" for k, v in values.items()))
            case Table(frame, caption):
                pieces += [text(caption)] * bool(caption) + [table(columns(frame))]
    return "\n\n".join(pieces) + "\n"


def latex(page: Iterable[Block]) -> str:
    """It needs no package."""

    def text(plain: str) -> str:
        return visible(plain).translate(_LATEX)

    def table(parts: list[Cells], headed: bool = True) -> str:
        header, *rows = (" & ".join(map(text, row)) + r" \\" for row in _rows(parts))
        alignment = "".join("r" if part.numeric else "l" for part in parts)
        lines = [r"\hline", *[header, r"\hline"] * headed, *rows, r"\hline"]
        return "\n".join([rf"\begin{{tabular}}{{{alignment}}}", *lines, r"\end{tabular}"])

    pieces = []
    for block in page:
        match block:
            case Heading(words):
                pieces.append(rf"\subsection*{{{text(words)}}}")
            case Sentence(words) | Notice(words):
                pieces.append(text(words))
            case Facts(values):
                facts = pd.DataFrame({"name": [*values], "value": [*map(cell, values.values())]})
                pieces.append(table(columns(facts), headed=False))
            case Table(frame, caption):
                pieces += [text(caption)] * bool(caption) + [table(columns(frame))]
    return "\n\n".join(pieces) + "\n"


def _rows(parts: list[Cells]) -> Iterable[tuple[str, ...]]:
    return zip(*([part.header, *part.cells] for part in parts), strict=True)
