"""Build api.md from the docstrings: uv run python docs/build_api.py"""

import inspect
import re
from collections.abc import Iterator
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

# Each heading, and the object that it documents.
OBJECTS = {
    "ModelSpace": "space.ModelSpace",
    "Selection": "selection.result.Selection",
    "Fit": "model.fit.Fit",
    "Comparison": "comparison.Comparison",
    "Stability": "trust.stability.Stability",
    "Validation": "trust.validation.Validation",
    "Average": "trust.averaging.Average",
    "Inference": "trust.inference.Inference",
    "Report": "report.Report",
    "sklearn.SubsetSelector": "sklearn.SubsetSelector",
    "sklearn.SubsetRegressor": "sklearn.SubsetRegressor",
    "sklearn.SubsetClassifier": "sklearn.SubsetClassifier",
    "read": "data.files.read",
    "load": "selection.result.load",
    "example": "examples.example",
    "InputError": "errors.InputError",
}
# Shared between the package's own modules, but not meant for users.
INTERNAL = {
    "of",
    "page",
    "body",
    "subset",
    "layout",
    "shown_columns",
    "column_names",
    "test_df",
}


def reference() -> str:
    parts = [
        "# API reference",
        "Built from the docstrings by `docs/build_api.py`. `varsel COMMAND --help` lists each "
        "command's options, which have the same names.",
    ]
    for heading, path in OBJECTS.items():
        parts += _entry(heading, _imported(path))
    return "\n\n".join(parts) + "\n"


def _imported(path: str) -> Any:
    module, _, name = path.rpartition(".")
    return getattr(import_module(f"varsel.{module}"), name)


def _entry(name: str, target: Any) -> Iterator[str]:
    yield f"## {name}"
    if name.startswith(("ModelSpace", "sklearn.")) or inspect.isfunction(target):
        yield f"`varsel.{name}{_signature(target)}`"
    yield from _prose(target)
    own = [kind for kind in getattr(target, "__mro__", ()) if kind.__module__.startswith("varsel")]
    for member in dict.fromkeys(member for kind in own for member in vars(kind)):
        # scikit-learn adds its own set_*_request methods to each subclass.
        value = None if member.startswith(("_", "set_")) else getattr(target, member)
        is_property = isinstance(value, property | cached_property)
        if (is_property or inspect.isroutine(value)) and value.__doc__ and member not in INTERNAL:
            yield f"### `{name}.{member}{'' if is_property else _signature(value)}`"
            yield from _prose(value)


def _signature(function: Any) -> str:
    parameters = inspect.signature(function).parameters.values()
    bare = [each.replace(annotation=each.empty) for each in parameters if each.name != "self"]
    return str(inspect.Signature(bare))


def _prose(target: Any) -> Iterator[str]:
    """A docstring's paragraphs, with each numpydoc section as a table."""
    text, *sections = re.split(r"\n\n(\w+)\n-+\n", inspect.getdoc(target) or "")
    yield from (" ".join(paragraph.split()) for paragraph in text.split("\n\n"))
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        rows = [f"| {title.lower()} | |", "|---|---|"]
        for names, meaning in re.findall(r"^(\S.*)\n((?: .*\n?)+)", body, re.MULTILINE):
            code = ", ".join(f"`{name}`" for name in names.split(", "))
            rows.append(f"| {code} | {' '.join(meaning.split()).replace('|', '&#124;')} |")
        yield "\n".join(rows)


if __name__ == "__main__":
    Path(__file__).with_name("api.md").write_text(reference(), encoding="utf-8")
