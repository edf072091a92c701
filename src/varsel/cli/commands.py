"""What each command does with the typed options. Imports wait until a command needs them."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from operator import methodcaller
from typing import Any, NamedTuple

import varsel
from varsel.checks import as_spelt
from varsel.cli.terminal import as_typed, complain, deliver, show, write
from varsel.errors import InputError, require
from varsel.options import Given, Record, among, option, trust
from varsel.options.reading import ReadingOptions
from varsel.options.space import CompareOptions, EstimatesOptions, FitOptions, SpaceOptions
from varsel.options.values import COLUMN, FILE, FLAG, LISTS, NAMES, SHARE, WORD, one_of
from varsel.output import check_target, csv_text, write_text
from varsel.search.catalog import SEARCHES

# The commands, options and values for which a large file is loaded, and not streamed.
_NEED_ROWS = {
    *("stability", "report", "gaps", "group_by", "ordered", "method", "fraction"),
    *("press", "holdout", "residuals"),
}
_CSV = "The CSV file to write. By default, standard output."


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
class GapsOptions(PlotOptions):
    plot_kind: str = option(
        "pattern", one_of("pattern", "values"), "pattern, or values for observed beside imputed."
    )


@dataclass(frozen=True)
class RivalOptions(JsonOptions):
    title = "Models of your own"
    model: Sequence[Sequence[str]] = option(
        (), LISTS, "A model's terms, in place of searching. Repeat it for each."
    )


@dataclass(frozen=True)
class PredictOptions(JsonOptions):
    title = "Prediction"
    model: str = option(None, FILE, "A file that `save` wrote.", "MODEL")
    data: str = option(None, FILE, "The new rows, or - for standard input.", "FILE")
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


def _choose(record: type[Record], name: str, given: Given) -> None:
    """Call the method of this name, then show and write its result."""
    if "plot_kind" in given:
        from varsel.selection.figures import check_kind

        check_kind(given["plot_kind"])
    _hand_over(_called(record, name, given), given)


def _gaps(name: str, given: Given) -> None:
    _hand_over(_space(name, given).gaps, given)


def _hand_over(result: Any, given: Given) -> None:
    if "save" in given:
        result.save(given["save"])
    if "table" in given:
        write_text(given["table"], csv_text(result.table))
    show(result, "json" in given)
    if "plot" in given:
        from varsel.show import plots

        kind = [given["plot_kind"]] if "plot_kind" in given else []
        plots.save(result.plot(*kind), given["plot"])


def _report(name: str, given: Given) -> None:
    given = {"path": "report.html"} | given
    summary = _called(trust.ReportOptions, name, given).summary
    write(f"{as_typed(str(summary))}\n\nWrote {given['path']!r}.\n")


def _criteria(name: str, given: Given) -> None:
    from varsel.selection.result import Single

    space = _space(name, given)
    fit = space.fit(**among(FitOptions, given))
    if "save" in given:
        fit.save(given["save"])
    show(Single(fit, space.design), "json" in given)


def _predict(name: str, given: Given) -> None:
    options, reading = PredictOptions(**among(PredictOptions, given)), among(ReadingOptions, given)
    _check_outputs(given, options.model, options.data)
    import pandas as pd

    from varsel.show.cells import has_labels
    from varsel.show.json import dumps

    model, kept, weights = varsel.load(options.model), options.keep, options.weights
    fit = model.fit if isinstance(model, varsel.Selection) else model
    recipe = fit.recipe
    asked = [*kept, weights] if weights else kept
    copied = [name for name in kept if as_spelt(name, recipe.columns) not in recipe.columns]
    reading["missing"] = [*recipe.missing, *reading.get("missing", ())]
    labels = [*copied, *recipe.factors]
    new = varsel.read(
        options.data, columns=[*asked, *recipe.columns], categorical=labels, **reading
    )
    for note in new.attrs.get("notes", ()):
        complain(note, "note")
    spelt = {name: as_spelt(name, new.columns) for name in asked}
    if absent := [name for name in spelt.values() if name not in new]:
        raise InputError(f"The file has no column {absent[0]!r}.")
    by_row = new[spelt[weights]] if weights else 1.0
    predicted = model.predict(new, options.interval, options.level, by_row)
    beside = new[[spelt[name] for name in kept]]
    marks = [] if fit.estimate.completion is None else [fit.imputed(new)]
    table = pd.concat([beside, predicted, *marks], axis=1).reset_index(drop=not has_labels(new))
    deliver(dumps(table) + "\n" if options.json else csv_text(table), options.output)


def _example(name: str, given: Given) -> None:
    options = ExampleOptions(**given)
    deliver(csv_text(varsel.example(options.name)), options.output)


def _compile(name: str, given: Given) -> None:
    from varsel.cli.precompile import compile_all

    compile_all()
    write("Compiled. No later run will wait for it.\n")


def _called(record: type[Record], name: str, given: Given) -> Any:
    """The result of the space's method of this name. A scheduler is connected while it runs."""
    space, options = _space(name, given), among(record, given)
    with ExitStack() as stack:
        if address := options.get("executor"):
            distributed = require("distributed", "dask")
            try:
                client = distributed.Client(address, timeout=10, set_as_default=False)
            except (OSError, ValueError) as error:
                raise InputError(f"No Dask scheduler answers at {address!r}: {error}") from error
            options["executor"] = stack.enter_context(client)
        return methodcaller(name, *given.get("model", ()), **options)(space)


def _space(name: str, given: Given) -> "varsel.ModelSpace":
    """Read the file, once it is clear that the outputs can be written."""
    _check_outputs(given, given["data"])
    if "n" in given:
        return _space_of_estimates(given)
    if len(given.keys() & {"response", "formula", "time"}) != 1:
        raise InputError("Give one of `response` and `formula`, or `time`, to say what to explain.")
    judges = (
        str(given.get(key)).casefold() for key in ("criterion", "stop", "choose", "plot_kind")
    )
    options = among(SpaceOptions, given)
    if _NEED_ROWS.intersection([name, *given, *judges]) or isinstance(given.get("folds"), str):
        options.setdefault("stream", False)
    return varsel.ModelSpace(**options)


def _space_of_estimates(given: Given) -> "varsel.ModelSpace":
    reading, options = among(ReadingOptions, given), among(EstimatesOptions, given)
    for name in among(SpaceOptions, given).keys() - {"data", *reading, *options}:
        raise InputError(f"`{name}` needs rows, and with `estimates` there are none.")
    table = varsel.read(given["data"], **reading)
    if table.index.dtype.kind == "O":  # The reader takes a column with no heading for labels.
        table = table.reset_index()
    if table.shape[1] != len(table) + 2:
        raise InputError(
            f"With `estimates`, a file of {len(table):,} coefficients has {len(table) + 2:,} "
            f"columns: the name, the estimate and the covariance. This has {table.shape[1]:,}."
        )
    table = table.set_index(table.columns[0])
    return varsel.ModelSpace.from_estimates(table.iloc[:, 0], table.iloc[:, 1:], **options)


def _check_outputs(given: Given, *inputs: str) -> None:
    """Refuse, before any work, an output that is an input, is named twice or cannot be drawn."""
    paths = [given[name] for name in ("save", "table", "plot", "path", "output") if name in given]
    if len({check_target(path, inputs).resolve() for path in paths}) < len(paths):
        raise InputError("Two outputs have the same file. Give each its own.")
    if "plot_kind" in given and "plot" not in given:
        raise InputError("`plot_kind` needs `plot`, the file to draw in.")
    if "plot" in given:
        from varsel.show import plots

        plots.check_format(given["plot"])


class Command(NamedTuple):
    summary: str
    run: Callable[[str, Given], None]
    """Takes the command's name and the options that were typed."""
    records: tuple[type[Record], ...]
    usage: str = "FILE (--response COLUMN | --formula TEXT)"


def _method(summary: str, record: type[Record], output: type[Record]) -> Command:
    return Command(
        summary, partial(_choose, record), (record, output, SpaceOptions, EstimatesOptions)
    )


COMMANDS = {
    "Choose a model": {
        **{name: _method(s.summary, s.options, ChoiceOptions) for name, s in SEARCHES.items()},
        "compare": _method("Set searches or models side by side.", CompareOptions, RivalOptions),
    },
    "Judge the choice": {
        "stability": _method(
            "Select again on resampled rows.", trust.StabilityOptions, PlotOptions
        ),
        "validate": _method("Cross-validate the procedure.", trust.ValidateOptions, JsonOptions),
        "average": _method("Average over the best models.", trust.AverageOptions, PlotOptions),
        "infer": _method("Intervals that allow for selection.", trust.InferOptions, PlotOptions),
        "report": Command(
            "Write it all as a web page.", _report, (trust.ReportOptions, SpaceOptions)
        ),
    },
    "Other": {
        "criteria": Command(
            "Fit given terms.", _criteria, (FitOptions, SaveOptions, SpaceOptions, EstimatesOptions)
        ),
        "gaps": Command("Show the missing cells.", _gaps, (GapsOptions, SpaceOptions)),
        "predict": Command(
            "Predict from a saved model.", _predict, (PredictOptions, ReadingOptions), "MODEL FILE"
        ),
        "example": Command("Write example data.", _example, (ExampleOptions,), "[NAME]"),
        "compile": Command("Compile every search now, as for an image or CI.", _compile, (), ""),
    },
}
