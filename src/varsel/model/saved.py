"""Between a fitted model and its file, which holds no rows and no code, and is not trusted."""

import json
import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import asdict

from varsel.completion import Completion
from varsel.criteria import Baseline
from varsel.data import limits
from varsel.data.coding import Coding, Grouping, Target
from varsel.data.formula.functions import check_functions, learners_of
from varsel.data.formula.syntax import Variable, parse, source_of
from varsel.data.recipe import Recipe
from varsel.errors import InputError
from varsel.estimate import Estimate
from varsel.families import resolve_family
from varsel.model import schema
from varsel.model.regression import Regression
from varsel.output import PathLike, write_text
from varsel.pooling import Pooling
from varsel.show.json import plain

_EXPRESSIONS = ("variable", "trials", "weights", "status", "start")
"""The fields of a response that are saved as formula text."""


def write(
    path: PathLike,
    fit: Regression,
    selection: schema.SavedSelection | None,
    inputs: Iterable[PathLike],
) -> None:
    """Write a fit atomically, with what the search that chose it has to say."""
    names = fit.estimate.names(fit.layout.column_names)
    document = schema.SavedModel(
        kind=fit.family.name,
        coefficients=dict(zip(names, fit.estimate.coefficients.tolist(), strict=True)),
        family=declared_part(schema.SavedFamily, fit.family),
        recipe=_saved_recipe(fit.recipe),
        baseline=declared_part(schema.SavedBaseline, fit.baseline),
        estimate=declared_part(schema.SavedEstimate, fit.estimate),
        standardisers=fit.standardisers,
        redundant=[schema.SavedRedundancy(*entry) for entry in fit.sources.items()],
        selection=selection,
    )
    text = msgspec.json.format(msgspec.json.encode(document, enc_hook=plain), indent=1)
    write_text(path, text.decode() + "\n", inputs)


def declared_part(struct: Any, source: object, **others: Any) -> Any:
    """Those attributes of an object that a part of the schema declares."""
    names = set(struct.__struct_fields__) - others.keys()
    return struct(**{name: getattr(source, name) for name in names}, **others)


def read(path: PathLike) -> schema.SavedModel:
    """A file's contents in the current version of the schema."""
    document = _json(path)
    with blaming(path):
        version = msgspec.convert(document["version"], int)
    if version != schema.VERSION and version not in schema.MIGRATIONS:
        raise InputError(
            f"{str(path)!r} has format version {version}, and this varsel reads up to version "
            f"{schema.VERSION}. Upgrade varsel, or save the model again."
        )
    with blaming(path):
        for earlier in range(version, schema.VERSION):
            schema.MIGRATIONS[earlier](document)
        return msgspec.convert(document, schema.SavedModel, dec_hook=_array)


@contextmanager
def blaming(path: PathLike) -> Iterator[None]:
    """Reports any failure to make sense of a file's contents as damage to that file."""
    try:
        yield
    except (LookupError, TypeError, ValueError, ArithmeticError, msgspec.ValidationError) as error:
        detail = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(". ")
        detail = detail.replace("`", "'")  # backticks are for options
        raise InputError(
            f"The model {str(path)!r} is damaged, so save it again: {detail}."
        ) from error


def require(holds: object, place: str, duty: str) -> None:
    if not holds:
        raise ValueError(f"{place!r} should {duty}")


def fields_of(document: schema.SavedModel) -> dict[str, Any]:
    """The fields of a `Regression`, checked against one another."""
    family = asdict(document.family)
    name = "quasi" * family.pop("quasi") + document.kind
    recipe = _recipe(document.recipe)
    width = len(recipe.layout()[1])
    estimate = estimate_of(document.estimate, width)
    kept = set(estimate.columns.tolist())
    for entry in document.redundant:
        holds = entry.column < width and entry.column not in kept >= set(entry.sources)
        require(holds, "redundant", "name the right columns")
    enough = document.baseline.n >= estimate.rank or not estimate.has_errors
    require(enough, "baseline.n", "cover the coefficients")
    levels = [(len(each.labels),) for each in recipe.target.absorbed]
    require(
        [each.shape for each in estimate.effects] == levels, "estimate.effects", "fit the levels"
    )
    kind = resolve_family(name, **family)
    require(kind.accepts(estimate, recipe.target.classes), "estimate", f"suit a {kind.name} model")
    facts = asdict(document.baseline)
    if facts["intercept"] is None:
        facts["intercept"] = recipe.intercept
    return {
        "recipe": recipe,
        "family": kind,
        "baseline": Baseline(**facts, family=document.kind),
        "estimate": estimate,
        "standardisers": _shaped(document.standardisers, "standardisers", len(estimate.slopes)),
        "sources": {entry.column: entry.sources for entry in document.redundant},
    }


def estimate_of(saved: schema.SavedEstimate, width: int) -> Estimate:
    """An estimate among `width` design columns."""
    require((np.diff([*saved.columns, width]) > 0).all(), "estimate.columns", "ascend")
    each = max(len(saved.predictors), 1)
    count = saved.intercept * each + len(saved.columns) * (1 if saved.parallel else each)
    fields: dict[str, Any] = asdict(saved) | {
        "columns": np.array(saved.columns, np.intp),
        "dispersion": _number(saved.dispersion),
        "df": math.inf if saved.df is None else saved.df,
        "statistics": {name: _number(value) for name, value in saved.statistics.items()},
    }
    _shaped(saved.centre, "estimate.centre", len(saved.columns))
    _shaped(saved.centred_coefficients, "estimate.centred_coefficients", count)

    def root(array: np.ndarray, name: str) -> np.ndarray:
        array = array if count else np.zeros((0, 0))
        require(array.ndim == 2 and len(array) == count, f"estimate.{name}", f"have {count} rows")
        return array

    for name in ("information_root", "robust_root"):
        if fields[name] is not None:
            fields[name] = root(fields[name], name)
    if pooling := saved.pooling:
        within, between = (
            root(each, "pooling") for each in (pooling.within_root, pooling.between_root)
        )
        df = math.inf if pooling.complete_df is None else pooling.complete_df
        fields["pooling"] = Pooling(pooling.imputations, within, between, df)
    if completion := saved.completion:
        means = _shaped(completion.means, "estimate.completion.means", width)
        require(completion.covariance.size == width**2, "estimate.completion", "be square")
        fields["completion"] = Completion(means, completion.covariance.reshape(width, width))
    return Estimate(**fields)


def _json(path: PathLike) -> dict[str, Any]:
    try:
        with Path(path).expanduser().open("rb") as file:
            # A data file given in a model's place is refused without being read.
            start = file.read(256)
            opens = start.lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n").startswith(b"{")
            document = json.loads(start + file.read()) if opens else {}
    except OSError as error:
        raise InputError(f"Cannot read {str(path)!r}: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{str(path)!r} is not valid JSON. Save the model again.") from error
    if document.get("format") != schema.FORMAT:
        raise InputError(f"{str(path)!r} is not a saved model. Make one with `save`.")
    return document


def _array(_: type, lists: Any) -> np.ndarray:
    array = np.array(lists)
    if array.dtype.kind not in "if" or not np.isfinite(array).all():
        raise ValueError("Expected finite numbers")
    return array.astype(float)


def _shaped(array: np.ndarray, place: str, length: int) -> np.ndarray:
    require(array.shape == (length,), place, f"hold {length} finite numbers")
    return array


def _number(value: float | None) -> float:
    return math.nan if value is None else value


def _saved_recipe(recipe: Recipe) -> schema.SavedRecipe:
    coding, target = recipe.coding, vars(recipe.target)

    def saved(product: tuple[Variable, ...]) -> schema.SavedProduct:
        whole = [each for each in product if (product, each) in coding.uncontrasted]
        return schema.SavedProduct([*map(source_of, product)], [*map(source_of, whole)])

    def grouping(each: Grouping) -> schema.SavedGrouping:
        return schema.SavedGrouping([*map(source_of, each.variables)], each.labels)

    texts = _groupings(target, grouping) | {
        name: None if target[name] is None else source_of(target[name]) for name in _EXPRESSIONS
    }
    return declared_part(
        schema.SavedRecipe,
        recipe,
        response=declared_part(schema.SavedResponse, recipe.target, **texts),
        terms=[schema.SavedTerm(name, [*map(saved, term)]) for name, term in coding.terms.items()],
        offsets=[*map(source_of, coding.offsets)],
        levels={source_of(factor): levels for factor, levels in coding.levels.items()},
        learned={source_of(call): state for call, state in coding.learned.items()},
    )


def _recipe(saved: schema.SavedRecipe) -> Recipe:
    response = asdict(saved.response)
    response |= {name: _variable(response[name]) for name in _EXPRESSIONS if response[name]}
    response |= _groupings(response, _grouping)
    classes = saved.response.classes
    require(len(set(classes)) == len(classes), "recipe.response.classes", "be distinct")
    terms, uncontrasted = {}, set()
    for term in saved.terms:
        terms[term.name] = tuple(tuple(map(_variable, each.variables)) for each in term.products)
        for product, each in zip(terms[term.name], term.products, strict=True):
            uncontrasted |= {(product, _variable(text)) for text in each.uncontrasted}
    distinct = all(len(set(levels)) == len(levels) for levels in saved.levels.values())
    require(distinct, "recipe.levels", "be distinct")
    target = Target(**response)
    coding = Coding(
        terms,
        saved.intercept,
        tuple(map(_variable, saved.offsets)),
        {_variable(text): levels for text, levels in saved.levels.items()},
        {learners_of(_variable(text))[-1]: state for text, state in saved.learned.items()},
        frozenset(uncontrasted),
    ).cut(terms, target.variables)
    limits.check(coding.built_width(), limits.MAX_COLUMNS, "columns", "")
    return Recipe(target, coding, saved.inputs, saved.missing)


def _groupings(response: dict[str, Any], convert: Callable[[Any], Any]) -> dict[str, Any]:
    """The groupings among the fields of a response, converted."""
    single = {
        name: response[name] and convert(response[name]) for name in ("strata", "survey_strata")
    }
    return single | {name: tuple(map(convert, response[name])) for name in ("absorbed", "clusters")}


def _grouping(saved: schema.SavedGrouping) -> Grouping:
    require(len(set(saved.labels)) == len(saved.labels), "labels", "be distinct")
    return Grouping(tuple(map(_variable, saved.variables)), saved.labels)


def _variable(text: str) -> Variable:
    check_functions(variable := parse(text))
    return variable
