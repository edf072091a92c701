"""What each command does with the typed options. Imports wait until a command needs them."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from operator import methodcaller
from typing import Any, NamedTuple

import varsel
from varsel.checks import as_spelt
from varsel.cli.terminal import Brief, as_typed, complain, deliver, show, write, write_table
from varsel.errors import InputError, require
from varsel.options import Given, Record, among, command, trust
from varsel.options.reading import ReadingOptions
from varsel.options.space import CompareOptions, EstimatesOptions, FitOptions, SpaceOptions
from varsel.output import check_target, csv_text, write_text
from varsel.search.catalog import SEARCHES
from varsel.show.blocks import Facts, Table
from varsel.show.page import Page

_OUTPUTS = ("save", "table", "plot", "predictions", "path", "output")
# The commands, options and values for which a large file is loaded, and not streamed.
_NEED_ROWS = {
    *("stability", "report", "gaps", "group_by", "ordered", "method", "fraction"),
    *("predictions", "refit", "press", "holdout", "residuals", "effects"),
}


def _choose(record: type[Record], name: str, given: Given) -> None:
    """Call the method of this name, then show and write its result."""
    if "plot_kind" in given:
        from varsel.selection.figures import check_kind

        check_kind(given["plot_kind"])
    result = _called(record, name, given)
    model = result.refit() if given.get("refit") else result
    if "save" in given:
        model.save(given["save"])
    if "table" in given:
        write_table(result.table, given["table"])
    show(model, given)
    _draw(result, given)


def _validate(name: str, given: Given) -> None:
    bootstrap = given.get("method") == "bootstrap"
    if "save" in given and not bootstrap:
        raise InputError('`save` keeps the shrunken model, which needs `method="bootstrap"`.')
    if bootstrap and given.keys() & {"predictions", "plot"}:
        raise InputError("`predictions` and `plot` need cross-validation, and not the bootstrap.")
    result = _called(trust.ValidateOptions, name, given)
    if "predictions" in given:
        write_text(given["predictions"], csv_text(result.predictions.reset_index()))
    if "save" in given and result.shrunken is None:
        raise InputError("There is no shrunken model to `save`. Run without it to see why.")
    if "save" in given:
        result.shrunken.save(given["save"])
    show(result, given)
    _draw(result, given)


def _gaps(name: str, given: Given) -> None:
    gaps = _space(name, given).gaps
    show(gaps, given)
    _draw(gaps, given)


def _draw(result: Any, given: Given) -> None:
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
    if "anova" in given:
        tests = fit.anova()
        show(Brief(Page(Table(tests, "Tests of whole terms")), {"anova": tests}), given)
    else:
        show(Single(fit, space.design), given)


def _predict(name: str, given: Given) -> None:
    options = command.PredictOptions(**among(command.PredictOptions, given))
    _check_outputs(given, options.model, options.data)
    import pandas as pd

    from varsel.show.cells import has_labels
    from varsel.show.json import dumps

    model, kept, weights = varsel.load(options.model), options.keep, options.weights
    fit = model.fit if isinstance(model, varsel.Selection) else model
    asked = [*kept, weights] if weights else kept
    new = _new_rows(fit, given, asked, as_text=kept)
    spelt = {name: as_spelt(name, new.columns) for name in asked}
    if absent := [name for name in spelt.values() if name not in new]:
        raise InputError(f"The file has no column {absent[0]!r}.")
    by_row = new[spelt[weights]] if weights else 1.0
    predicted = model.predict(new, options.interval, options.level, by_row, times=options.times)
    marks = [] if fit.estimate.completion is None else [fit.imputed(new)]
    table = pd.concat([new[[spelt[name] for name in kept]], predicted, *marks], axis=1)
    table = table.reset_index(drop=not has_labels(new))
    deliver(dumps(table) + "\n" if options.json else csv_text(table), options.output)


def _score(name: str, given: Given) -> None:
    model = varsel.load(given["model"])
    fit = model.fit if isinstance(model, varsel.Selection) else model
    figures = model.score(_new_rows(fit, given, fit.recipe.target.columns))
    show(Brief(Page(Facts(figures)), figures), given)


def _new_rows(
    fit: "varsel.Fit", given: Given, others: Sequence[str], as_text: Sequence[str] = ()
) -> Any:
    """The model's columns and some others, read as its own rows were."""
    recipe, reading = fit.recipe, among(ReadingOptions, given)
    reading["missing"] = [*recipe.missing, *reading.get("missing", ())]
    copied = [name for name in as_text if as_spelt(name, recipe.columns) not in recipe.columns]
    columns = [*others, *recipe.columns, *filter(None, [recipe.target.index])]
    labels = [*copied, *recipe.factors]
    new = varsel.read(given["data"], columns=columns, categorical=labels, **reading)
    for note in new.attrs.get("notes", ()):
        complain(note, "note")
    return new


def _example(name: str, given: Given) -> None:
    options = command.ExampleOptions(**given)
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
    paths = [given[name] for name in _OUTPUTS if name in given]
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


def _fitting(summary: str, run: Callable[[str, Given], None], *records: type[Record]) -> Command:
    return Command(summary, run, (*records, SpaceOptions, EstimatesOptions))


def _method(summary: str, record: type[Record], output: type[Record]) -> Command:
    return _fitting(summary, partial(_choose, record), record, output)


_SEARCHES = {
    name: _method(s.summary, s.options, command.ChoiceOutput) for name, s in SEARCHES.items()
}
COMMANDS = {
    "Choose a model": _SEARCHES
    | {
        "compare": _method("Set searches or models side by side.", CompareOptions, command.Rivals),
    },
    "Judge the choice": {
        "stability": _method(
            "Select again on resampled rows.", trust.StabilityOptions, command.Plotted
        ),
        "validate": _fitting(
            "Estimate the error on new rows.",
            _validate,
            trust.ValidateOptions,
            command.ValidationOutput,
        ),
        "average": _method("Average over the best models.", trust.AverageOptions, command.Plotted),
        "infer": _method(
            "Intervals that allow for selection.", trust.InferOptions, command.Plotted
        ),
        "effect": _method("Estimate one term's effect.", trust.EffectOptions, command.Shown),
        "report": _fitting("Write it all as a web page.", _report, trust.ReportOptions),
    },
    "Use a model": {
        "criteria": _fitting("Fit given terms.", _criteria, FitOptions, command.FitOutput),
        "predict": Command(
            "Predict from a saved model.",
            _predict,
            (command.PredictOptions, ReadingOptions),
            "MODEL FILE",
        ),
        "score": Command(
            "Judge a saved model on a test set.",
            _score,
            (command.NewData, command.Shown, ReadingOptions),
            "MODEL FILE",
        ),
    },
    "Other": {
        "gaps": Command("Show the missing cells.", _gaps, (command.GapsOutput, SpaceOptions)),
        "example": Command("Write example data.", _example, (command.ExampleOptions,), "[NAME]"),
        "compile": Command("Compile every search now, as for an image or CI.", _compile, (), ""),
    },
}
