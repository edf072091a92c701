"""Saved models: versioned JSON with no rows and no code, described in docs/saved-models.md."""

from __future__ import annotations

import json
import math
from collections.abc import Iterable
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from varsel.criteria import Baseline
from varsel.data.recipe import Recipe
from varsel.errors import InputError
from varsel.estimate import Estimate
from varsel.families import resolve_family
from varsel.model.stored import Stored
from varsel.output import PathLike, write_text
from varsel.show.json import plain

if TYPE_CHECKING:
    from varsel.model.fit import Fit

FORMAT = "varsel-model"
VERSION = 1


def save(
    path: PathLike,
    fit: Fit,
    selection: dict[str, Any] | None = None,
    inputs: Iterable[PathLike] = (),
) -> None:
    """Write a fit atomically, with what the search that chose it has to say."""
    baseline = asdict(fit.baseline)
    del baseline["family"], baseline["intercept"]
    estimate = vars(fit.estimate) | {"standardisers": fit.standardisers}
    del estimate["intercept"]
    estimate["centred_root"] = estimate.pop("information_root")
    names = fit.column_names([-1] * fit.estimate.intercept + fit.estimate.columns.tolist())
    document = {
        "format": FORMAT,
        "version": VERSION,
        "coefficients": dict(zip(names, fit.estimate.coefficients, strict=True)),  # for people
        "family": asdict(fit.family),
        "recipe": fit.recipe.to_dict(),
        "baseline": baseline,
        "estimate": estimate,
        "redundant": [{"column": c, "sources": parts} for c, parts in fit.sources.items()],
        "selection": selection,
    }
    write_text(path, json.dumps(plain(document), indent=1, allow_nan=False) + "\n", inputs)


def load(path: PathLike) -> tuple[dict[str, Any], Stored | None]:
    """A saved fit's fields, checked, and the part of the file about the search, still unread."""
    document = Stored(_read(path), str(path))
    version = document["version"].whole()
    if version != VERSION:
        raise InputError(
            f"{str(path)!r} has format version {version}, and this varsel reads version {VERSION}. "
            "Upgrade varsel, or save the model again."
        )
    return _fit(document), document["selection"].optional(lambda part: part)


def _read(path: PathLike) -> dict[str, Any]:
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
    if document.get("format") != FORMAT:
        raise InputError(f"{str(path)!r} is not a saved model. Make one with `save`.")
    return document


def _fit(document: Stored) -> dict[str, Any]:
    part = document["family"]
    name, link = part["name"].text(), part["link"].text()
    shape = {key: part[key].optional(Stored.number) for key in ("dispersion", "theta")}
    with part.blamed():
        family = resolve_family(name, link, **shape)
    with document["recipe"].blamed():
        recipe = Recipe.from_dict(document["recipe"].value)
        width = len(recipe.layout()[1])

    estimate = _estimate(document["estimate"], recipe.intercept, width)
    kept, sources = set(estimate.columns.tolist()), {}
    for entry in document["redundant"].entries():
        column, parts = entry["column"].whole(), entry["sources"].each(Stored.whole)
        entry.require(column < width and column not in kept >= set(parts), "name the right columns")
        sources[column] = parts
    baseline = _baseline(document["baseline"], family.name, recipe.intercept)
    document["baseline"]["n"].require(baseline.n >= max(estimate.rank, 1), "cover the coefficients")
    if family.has_dispersion:
        estimate = replace(estimate, df=baseline.residual_df(estimate.rank))
    return {
        "recipe": recipe,
        "family": family,
        "baseline": baseline,
        "estimate": estimate,
        "standardisers": document["estimate"]["standardisers"].array(len(kept)),
        "sources": sources,
    }


def _estimate(part: Stored, intercept: bool, width: int) -> Estimate:
    columns = np.array(part["columns"].each(Stored.whole), dtype=np.intp)
    part["columns"].require((np.diff([*columns, width]) > 0).all(), f"ascend, below {width}")
    rank, dispersion = len(columns) + intercept, part["dispersion"].optional(Stored.size)
    statistics = {key: value.optional(Stored.number) for key, value in part["statistics"].fields()}
    return Estimate(
        columns=columns,
        intercept=intercept,
        centre=part["centre"].array(len(columns)),
        centred_coefficients=part["centred_coefficients"].array(rank),
        information_root=part["centred_root"].array(rank, rank),
        deviance=part["deviance"].size(),
        dispersion=math.nan if dispersion is None else dispersion,
        statistics={key: math.nan if value is None else value for key, value in statistics.items()},
        trouble=part["trouble"].optional(Stored.text),
        notes=tuple(part["notes"].each(Stored.text)),
    )


def _baseline(part: Stored, family: str, intercept: bool) -> Baseline:
    values: dict[str, Any] = {
        "n": part["n"].whole(),
        "columns": part["columns"].whole(),
        "null_deviance": part["null_deviance"].size(),
        "variance": part["variance"].optional(Stored.number),
        "loglik_constant": part["loglik_constant"].number(),
        "dispersion": part["dispersion"].size(),
        "convention": part["convention"].text(),
    }
    with part.blamed():
        if family != "gaussian":
            values |= {"likelihood": "scaled", "discrete": family != "gamma"}
        return Baseline(**values, family=family, intercept=intercept)
