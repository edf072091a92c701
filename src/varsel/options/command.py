"""The options that only the command has: what it reads besides data, and what it writes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from varsel.options import Record, option
from varsel.options.values import (
    COLUMN,
    FILE,
    FLAG,
    LISTS,
    NAMES,
    SHARE,
    WORD,
    Value,
    as_number,
    one_of,
    split_names,
)

_CSV = "The CSV file to write. By default, standard output."


def _times(name: str, typed: list[str]) -> Any:
    return "all" if typed == ["all"] else [as_number(name, [time]) for time in split_names(*typed)]


@dataclass(frozen=True)
class Shown(Record):
    title = "Output"

    json: bool = option(False, FLAG, "Print strict JSON, and nothing else, to standard output.")
    markdown: bool = option(False, FLAG, "Print the result as Markdown.")
    latex: bool = option(False, FLAG, "Print the result as LaTeX.")


@dataclass(frozen=True)
class Plotted(Shown):
    plot: str | None = option(None, FILE, "Draw a figure, as .png, .svg or .pdf.")


@dataclass(frozen=True)
class ChoiceOutput(Plotted):
    save: str | None = option(None, FILE, "Save the model, for varsel predict.")
    refit: bool = option(
        False,
        FLAG,
        "Show and save the chosen terms as fitted to every row that is complete in them.",
    )
    table: str | None = option(
        None, FILE, "Write the models with every criterion, as CSV, or as .md or .tex."
    )
    plot_kind: str | None = option(
        None,
        WORD,
        "criterion, map, path, panels, penalty, coefficients, forest, effects or residuals.",
    )


@dataclass(frozen=True)
class ValidationOutput(Plotted):
    plot_kind: str = option("calibration", one_of("calibration", "roc"), "calibration or roc.")
    predictions: str | None = option(None, FILE, "Write the held-out predictions, as CSV.")
    save: str | None = option(None, FILE, 'With `method="bootstrap"`, save the shrunken model.')


@dataclass(frozen=True)
class GapsOutput(Plotted):
    plot_kind: str = option(
        "pattern", one_of("pattern", "values"), "pattern, or values for observed beside imputed."
    )


@dataclass(frozen=True)
class FitOutput(Shown):
    anova: bool = option(False, FLAG, "Print a test of each whole term.")
    save: str | None = option(None, FILE, "Save the model, for varsel predict.")


@dataclass(frozen=True)
class Rivals(Shown):
    title = "Models of your own"

    model: Sequence[Sequence[str]] = option(
        (), LISTS, "A model's terms, in place of searching. Repeat it for each."
    )


@dataclass(frozen=True)
class NewData(Record):
    title = "Data"

    model: str = option(None, FILE, "A file that `save` wrote.", "MODEL")
    data: str = option(None, FILE, "The new rows, or - for standard input.", "FILE")


@dataclass(frozen=True)
class PredictOptions(NewData):
    title = "Prediction"

    interval: str | None = option(
        None, WORD, "confidence for the mean, or prediction for a single new response."
    )
    level: float = option(0.95, SHARE, "The coverage of the interval.")
    weights: str | None = option(None, COLUMN, "Each new row's weight, for prediction intervals.")
    times: Any = option(
        None,
        Value("TIME", parse=_times, repeats=True, spaced=True),
        "For a Cox model, the times at which to give the chance of survival, or all.",
    )
    keep: Sequence[str] = option((), NAMES, "Columns to copy beside the predictions.")
    json: bool = option(False, FLAG, "Write JSON in place of CSV.")
    output: str | None = option(None, FILE, _CSV, "--output", "-o")


@dataclass(frozen=True)
class ExampleOptions(Record):
    name: str = option(
        "homes",
        WORD,
        "homes explains price, sold or visits; shop is a time series; patients has survival times.",
        "NAME",
    )
    output: str | None = option(None, FILE, _CSV, "--output", "-o")
