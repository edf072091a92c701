"""What a result says, apart from how it is drawn: a page of blocks."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from varsel.show.blocks import Block


class Page:
    """A sequence of blocks. Pages and lists among the parts are spliced in, and None is skipped."""

    def __init__(self, *parts: Block | Iterable[Block | None] | None) -> None:
        self.blocks: list[Block] = []
        for part in parts:
            if isinstance(part, Iterable):
                self.blocks += Page(*part)
            elif part is not None:
                self.blocks.append(part)

    def __iter__(self) -> Iterator[Block]:
        return iter(self.blocks)

    def __str__(self) -> str:
        from varsel.show.text import render

        return render(self)

    __repr__ = __str__

    def html(self) -> str:
        """An HTML fragment, to be styled by `varsel.show.html.STYLE`."""
        from varsel.show.html import render

        return render(self)

    def _repr_html_(self) -> str:
        from varsel.show.html import STYLE

        return f"<style>{STYLE}</style>{self.html()}"


class Displayed:
    """Gives text, notebook HTML and JSON to a class that has `page` and `to_dict`.

    A dataclass must say `repr=False` to keep this `__repr__`.
    """

    def page(self) -> Page:
        """What printing the result shows."""
        raise NotImplementedError

    def to_dict(self) -> dict[str, Any]:
        """The result's parts by name, as `to_json` writes them."""
        raise NotImplementedError

    def to_json(self) -> str:
        """Strict JSON. A table is a list of rows, and an undefined or infinite number is null."""
        from varsel.show.json import dumps

        return dumps(self.to_dict())

    def to_markdown(self) -> str:
        """What printing shows, with its tables, as Markdown."""
        from varsel.show.markup import markdown

        return markdown(self.page())

    def to_latex(self) -> str:
        """What printing shows, with its tables, as LaTeX that needs no package."""
        from varsel.show.markup import latex

        return latex(self.page())

    def __str__(self) -> str:
        return str(self.page())

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return self.page()._repr_html_()
