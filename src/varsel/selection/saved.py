"""Between what a search found and its part of a model file."""

import math
from typing import Any

import msgspec
import pandas as pd
from msgspec.structs import asdict

from varsel.model import schema
from varsel.model.fit import Fit
from varsel.model.saved import declared_part, estimate_of, require
from varsel.selection.findings import Findings, Parts
from varsel.selection.tables import best_of_each_size
from varsel.show.cells import has_labels

_CELLS: dict[str, Any] = {
    **dict.fromkeys(("size", "step", "df", "nonzero"), schema.Whole),
    **dict.fromkeys(("action", "term"), str),
    **dict.fromkeys(("chosen", "proved", "taken"), bool),
    "terms": list[str],
}
"""The columns that hold something other than figures."""


def saved_findings(findings: Findings) -> schema.SavedSelection:
    parts, forecast = findings.parts, findings.forecast
    if forecast is not None:
        label = forecast.index.name or "" if has_labels(forecast) else None
        forecast = (
            forecast if label is None else forecast.rename(index=str).reset_index(names=label)
        )
    return declared_part(
        schema.SavedSelection,
        findings,
        table=_columns(parts.table),
        steps=_columns(parts.steps),
        sizes=_columns(parts.sizes),
        candidates=_columns(parts.candidates),
        forecast=_columns(forecast),
        path=_columns(parts.path),
        shrunken=None if parts.shrunken is None else parts.shrunken.to_dict(),
        penalised=parts.penalised and declared_part(schema.SavedEstimate, parts.penalised),
    )


def findings_of(saved: schema.SavedSelection, fit: Fit) -> dict[str, Any]:
    """The fields of `Findings`, checked against one another."""
    lack_of_fit = "deviance" if "deviance" in saved.table or not fit.baseline.gaussian else "rss"
    needed = ["size", "terms", "chosen", lack_of_fit, "loglik", "bic", saved.criterion or "bic"]
    table = _frame(saved.table, "table", needed)
    sizes = (
        best_of_each_size(table) if saved.sizes is None else _frame(saved.sizes, "sizes", needed)
    )
    steps = pd.DataFrame(columns=["step", "action", "term"])
    if saved.steps.get("step"):
        steps = _frame(saved.steps, "steps", [*steps, "size", "chosen", needed[-1]])
    require(len(steps) in (0, len(table)), "selection.steps", "match the table")
    forecast = pd.DataFrame(saved.forecast) if saved.forecast else None
    if forecast is not None and forecast.columns[0] != "prediction":
        forecast = forecast.set_index(forecast.columns[0])
    parts = Parts(
        fit=fit,
        table=table,
        steps=steps,
        sizes=sizes,
        candidates=_frame(saved.candidates, "candidates", []) if saved.candidates else None,
        forecast=None if forecast is None else forecast.astype(float),
        path=None if saved.path is None else pd.DataFrame(saved.path, table.index, dtype=float),
        shrunken=None if saved.shrunken is None else pd.Series(saved.shrunken, name="shrunken"),
        penalised=estimate_of(saved.penalised, len(fit.layout.spare)) if saved.penalised else None,
    )
    own = {name: value for name, value in asdict(saved).items() if name not in vars(parts)}
    return own | {"terms": fit.terms, "parts": parts}


def _columns(frame: pd.DataFrame | None) -> schema.Table | None:
    if frame is None:
        return None
    endless = {math.inf: "inf", -math.inf: "-inf"}
    return {
        name: [endless.get(x, x) for x in column] if column.dtype.kind == "f" else column.tolist()
        for name, column in frame.items()
    }


def _frame(columns: schema.Table, place: str, needed: list[str]) -> pd.DataFrame:
    for name in needed:
        require(columns.get(name), f"selection.{place}", f"have the column {name!r}")
    return pd.DataFrame(
        {
            name: msgspec.convert(cells, list[_CELLS[name]])  # type: ignore[valid-type]
            if name in _CELLS
            else pd.Series(msgspec.convert(cells, list[float | None], strict=False), dtype=float)
            for name, cells in columns.items()
        }
    )
