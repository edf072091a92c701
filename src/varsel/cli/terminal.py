"""What the command prints, with options named as they are typed."""

import io
import re
import sys
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from varsel.output import csv_text, write_text
from varsel.show.blocks import Block, Notice, Sentence, Table
from varsel.show.page import Displayed, Page

# Messages name an option in backticks, as Python spells it: `max_size` or `family="binomial"`.
_MENTION = re.compile(r"`([a-z][a-z0-9_]*)(?:=([^`]+))?`")
_INDEX = re.compile(r" \(index \d+\)")  # how pandas would find a row
_FLAGS = {"best_by_size": "--by-size", "executor": "--scheduler", "n": "--estimates"}
_METHODS = {"best", "forward", "backward", "stepwise", "lasso", "ridge"} | {
    "stability",
    "validate",
    "infer",
    "effect",
    "average",
}
_VALUES = {"True": "", "None": " none"}


@dataclass(frozen=True, repr=False)
class Brief(Displayed):
    """A result that Python gives as a bare table or mapping."""

    blocks: Page
    parts: dict[str, Any]

    def page(self) -> Page:
        return self.blocks

    def to_dict(self) -> dict[str, Any]:
        return self.parts


def show(result: Displayed, formats: Collection[str]) -> None:
    """Print a result, in the format that is among the typed options if one is."""
    if "json" in formats:  # JSON has standard output to itself.
        write(result.to_json() + "\n")
        for note in result.to_dict().get("notes", ()):
            complain(note, "note")
        return
    page = Page(map(_retyped, result.page()))
    if "markdown" in formats or "latex" in formats:
        from varsel.show.markup import latex, markdown

        deliver((markdown if "markdown" in formats else latex)(page) + "\n", None)
    else:
        write(f"{page}\n")


def write_table(table: Any, path: str) -> None:
    """As CSV, unless the file's name asks for Markdown or LaTeX."""
    from varsel.show.markup import latex, markdown

    markup = {".md": markdown, ".tex": latex}.get(Path(path).suffix.casefold())
    write_text(path, markup([Table(table)]) + "\n" if markup else csv_text(table))


def write(text: str, encoding: str | None = None) -> None:
    """To standard output, with an escape for any character that it cannot encode."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")
    sys.stdout.write(text)


def deliver(table: str, path: str | None) -> None:
    """Write data to a file or a pipe as UTF-8, whatever the locale, or show it on the terminal."""
    from varsel.show.cells import visible

    if path is not None:
        write_text(path, table)
    elif sys.stdout.isatty():
        write("\n".join(map(visible, table.split("\n"))))
    else:
        write(table, "utf-8")


def complain(message: str, kind: str = "error") -> None:
    """One line on standard error."""
    from varsel.show.cells import visible

    print(f"varsel: {kind}: {visible(as_typed(message))}", file=sys.stderr)


def as_typed(text: str) -> str:
    """The text, with the command's spelling of each option that it mentions."""
    return _MENTION.sub(lambda mention: _spelling(*mention.groups()), _INDEX.sub("", text))


def _spelling(name: str, value: str | None) -> str:
    if name in _METHODS:
        return f"`varsel {name}`"
    flag = _FLAGS.get(name) or "--" + name.replace("_", "-")
    if value == "False":
        return "--no-" + flag[2:]
    return flag if value is None else flag + _VALUES.get(value, " " + value.strip("\"'[]"))


def _retyped(block: Block) -> Block:
    match block:
        case Sentence(text) | Notice(text):
            return replace(block, text=as_typed(text))
        case Table(_, caption):
            return replace(block, caption=as_typed(caption))
    return block
