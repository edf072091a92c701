"""What each command does with the typed options. Imports wait until a command needs them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from operator import methodcaller
from typing import TYPE_CHECKING, Any, NamedTuple

import varsel
from varsel.checks import as_spelt
from varsel.cli.terminal import as_typed, complain, deliver, show, write
from varsel.errors import InputError, require
from varsel.options import Given, Record, among, option, trust
from varsel.options.reading import ReadingOptions
from varsel.options.space import CompareOptions, FitOptions, SpaceOptions
from varsel.options.values import COLUMN, FILE, FLAG, LISTS, NAMES, SHARE, WORD
from varsel.output import check_target, csv_text, write_text
from varsel.search.catalog import SEARCHES

if TYPE_CHECKING:
    from varsel.space import ModelSpace

_TABLE = "CSV, TSV, Excel, Parquet, Stata, SAS or SPSS data, or - for standard input."
_CSV = "The CSV file to write. By default, standard output."


@dataclass(frozen=True)
class FileOptions(Record):
    title = "Data"
    file: str = option(None, FILE, _TABLE, "FILE")


@dataclass(frozen=True)
class JsonOptions(Record):
    title = "Output"
    json: bool = option(False, FLAG, "Print strict JSON, and nothing else, to standard output.")


@dataclass(frozen=True)
class SaveOptions(JsonOptions):
    save: str | None = option(None, FILE, "Save the model, for varsel predict.")


@dataclass(frozen=True)
class PlotOptions(JsonOptions):
    plot: str | None = option(None, FILE, "Draw a figure, as .png, .svg or .pdf.")


@dataclass(frozen=True)
class ChoiceOptions(SaveOptions, PlotOptions):
    table: str | None = option(None, FILE, "Write the models, with every criterion, as CSV.")
    plot_kind: str | None = option(None, WORD, "criterion, map, path, coefficients or residuals.")


@dataclass(frozen=True)
class RivalOptions(Record):
    title = "Models of your own"
    model: Sequence[Sequence[str]] = option(
        (), LISTS, "A model's terms, in place of searching. Repeat it for each."
    )


@dataclass(frozen=True)
class PredictOptions(JsonOptions):
    title = "Prediction"
    model: str = option(None, FILE, "A file that `save` wrote.", "MODEL")
    file: str = option(None, FILE, _TABLE, "FILE")
    interval: str | None = option(
        None, WORD, "confidence for the mean, or prediction for a single new response."
    )
    level: float = option(0.95, SHARE, "The coverage of the interval.")
    weights: str | None = option(None, COLUMN, "Each new row's weight, for prediction intervals.")
    keep: tuple[str, ...] = option((), NAMES, "Columns to copy beside the predictions.")
    output: str | None = option(None, FILE, _CSV, "--output", "-o")


@dataclass(frozen=True)
class ExampleOptions(Record):
    name: str = option(
        "homes", WORD, "homes explains price, sold or visits; shop is a time series.", "NAME"
    )
    output: str | None = option(None, FILE, _CSV, "--output", "-o")


def _search(name: str, given: Given) -> None:
    output = ChoiceOptions(**among(ChoiceOptions, given))
    if output.plot_kind:
        from varsel.selection.figures import check_kind

        check_kind(output.plot_kind)
        if not output.plot:
            raise InputError("`plot_kind` needs `plot`, the file to draw in.")
    space = _space(given)
    with _connected(among(SEARCHES[name].options, given)) as options:
        choice = space.select(name, **options)
    if output.save:
        choice.save(output.save)
    if output.table:
        write_text(output.table, csv_text(choice.table))
    show(choice, output.json)
    _draw(lambda: choice.plot(output.plot_kind), output.plot)


def _check(record: type[Record], name: str, given: Given) -> None:
    by_row = given.keys() & {"group_by", "ordered", "method", "fraction"}
    space = _space(given, needs_rows=name == "stability" or bool(by_row))
    with _connected(among(record, given)) as options:
        result = methodcaller(name, **options)(space)
    show(result, "json" in given)
    _draw(lambda: result.plot(), given.get("plot"))


def _report(name: str, given: Given) -> None:
    given = {"path": "report.html"} | given
    space = _space(given, needs_rows=True)
    with _connected(among(trust.ReportOptions, given)) as options:
        summary = space.report(**options).summary
    write(f"{as_typed(str(summary))}\n\nWrote {given['path']!r}.\n")


def _compare(name: str, given: Given) -> None:
    space = _space(given)
    with _connected(among(CompareOptions, given)) as options:
        comparison = space.compare(*given.get("model", ()), **options)
    show(comparison, "json" in given)


def _criteria(name: str, given: Given) -> None:
    from varsel.selection.result import Single

    space = _space(given)
    fit = space.fit(**among(FitOptions, given))
    if "save" in given:
        fit.save(given["save"])
    show(Single(fit, space.design), "json" in given)


def _predict(name: str, given: Given) -> None:
    options, reading = PredictOptions(**among(PredictOptions, given)), among(ReadingOptions, given)
    _check_outputs(given, options.model, options.file)
    import pandas as pd

    from varsel.show.cells import has_labels
    from varsel.show.json import dumps

    model, kept, weights = varsel.load(options.model), options.keep, options.weights
    recipe = (model.fit if isinstance(model, varsel.Selection) else model).recipe
    asked = [*kept, weights] if weights else kept
    copied = [name for name in kept if as_spelt(name, recipe.columns) not in recipe.columns]
    reading["missing"] = [*recipe.missing, *reading.get("missing", ())]
    labels = [*copied, *recipe.factors]
    new = varsel.read(
        options.file, columns=[*asked, *recipe.columns], categorical=labels, **reading
    )
    for note in new.attrs.get("notes", ()):
        complain(note, "note")
    spelt = {name: as_spelt(name, new.columns) for name in asked}
    if absent := [name for name in spelt.values() if name not in new]:
        raise InputError(f"The file has no column {absent[0]!r}.")
    by_row = new[spelt[weights]] if weights else 1.0
    predicted = model.predict(new, options.interval, options.level, by_row)
    beside = new[[spelt[name] for name in kept]]
    table = pd.concat([beside, predicted], axis=1).reset_index(drop=not has_labels(new))
    deliver(dumps(table) + "\n" if options.json else csv_text(table), options.output)


def _example(name: str, given: Given) -> None:
    options = ExampleOptions(**given)
    deliver(csv_text(varsel.example(options.name)), options.output)


def _space(given: Given, needs_rows: bool = False) -> "ModelSpace":
    """Read the file, once it is clear that the outputs can be written."""
    if ("response" in given) == ("formula" in given):
        raise InputError("Give one of `response` and `formula`, to say what to explain.")
    _check_outputs(given, given["file"])
    options = among(SpaceOptions, given)
    uses = (str(given.get(name)) for name in ("criterion", "stop", "choose", "plot_kind"))
    if needs_rows or {"press", "holdout", "residuals"}.intersection(map(str.casefold, uses)):
        options.setdefault("stream", False)
    return varsel.ModelSpace(data=given["file"], **options)


def _check_outputs(given: Given, *inputs: str) -> None:
    """Refuse, before any work, an output that is an input, is named twice or cannot be drawn."""
    paths = [given[name] for name in ("save", "table", "plot", "path", "output") if name in given]
    if len({check_target(path, inputs).resolve() for path in paths}) < len(paths):
        raise InputError("Two outputs have the same file. Give each its own.")
    if "plot" in given:
        from varsel.show import plots

        plots.check_format(given["plot"])


def _draw(figure: Callable[[], Any], path: str | None) -> None:
    if path:
        from varsel.show import plots

        plots.save(figure(), path)


@contextmanager
def _connected(options: Given) -> Iterator[Given]:
    """The options, with a client in place of a scheduler's address for the length of the block."""
    if (address := options.get("executor")) is None:
        yield options
        return
    distributed = require("distributed", "dask")
    try:
        client = distributed.Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address!r}: {error}") from error
    with client:
        yield options | {"executor": client}


class Command(NamedTuple):
    summary: str
    run: Callable[[str, Given], None]
    """Takes the command's name and the options that were typed."""
    records: tuple[type[Record], ...]
    usage: str = "FILE (--response COLUMN | --formula TEXT)"


def _fitting(summary: str, run: Callable[[str, Given], None], *records: type[Record]) -> Command:
    return Command(summary, run, (FileOptions, *records, SpaceOptions))


def _checking(summary: str, record: type[Record], output: type[Record]) -> Command:
    return _fitting(summary, partial(_check, record), record, output)


COMMANDS = {
    "Choose a model": {
        **{
            name: _fitting(search.summary, _search, search.options, ChoiceOptions)
            for name, search in SEARCHES.items()
        },
        "compare": _fitting(
            "Set searches or models side by side.",
            _compare,
            CompareOptions,
            RivalOptions,
            JsonOptions,
        ),
    },
    "Judge the choice": {
        "stability": _checking(
            "Repeat the selection on resampled rows.", trust.StabilityOptions, PlotOptions
        ),
        "validate": _checking(
            "Cross-validate the whole procedure.", trust.ValidateOptions, JsonOptions
        ),
        "average": _checking("Average over the best models.", trust.AverageOptions, PlotOptions),
        "infer": _checking(
            "Intervals that allow for the selection.", trust.InferOptions, PlotOptions
        ),
        "report": _fitting("Write all of it as one HTML page.", _report, trust.ReportOptions),
    },
    "Use a model": {
        "criteria": _fitting(
            "Fit given terms, with every criterion.", _criteria, FitOptions, SaveOptions
        ),
        "predict": Command(
            "Predict new rows from a saved model.",
            _predict,
            (PredictOptions, ReadingOptions),
            "MODEL FILE",
        ),
        "example": Command(
            "Write example data to try things on.", _example, (ExampleOptions,), "[NAME]"
        ),
    },
}
