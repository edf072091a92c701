"""The user's variables on the rows that were used, and how predictions move with each."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np
import pandas as pd

from varsel.data.formula.syntax import columns_of
from varsel.data.frames import factorize, may_be_text, numbers
from varsel.data.recipe import Design, Recipe
from varsel.errors import InputError

_POINTS = 50


def variables_of(design: Design, recipe: Recipe) -> pd.DataFrame:
    """The data columns that a recipe reads: numbers as floats, and factors as categories."""
    if design.sample is None:
        raise InputError("This needs the rows in memory. Use `stream=False` to load them.")
    if design.table is None:
        positions = [design.terms.column_names.index(name) for name in recipe.columns]
        return pd.DataFrame(design.sample.x[:, positions], columns=recipe.columns)
    table, found = design.table[recipe.columns].iloc[design.rows], {}
    for name, column in table.items():
        if name in recipe.factors or may_be_text(column):
            codes, labels = factorize(column)
            found[name] = pd.Categorical.from_codes(codes, labels)
        else:
            found[name] = numbers(column)
    return pd.DataFrame(found)


def effect_curves(
    design: Design, recipe: Recipe, predict: Callable[..., pd.Series | pd.DataFrame]
) -> dict[str, pd.DataFrame]:
    """Predictions as each variable runs over its range, with the others at a median or mode."""
    table = variables_of(design, recipe)
    typical = {} if design.table is None else design.table.iloc[design.rows].iloc[0].to_dict()
    for name, column in table.items():
        typical[name] = column.mode()[0] if _is_factor(column) else column.quantile(0.5, "lower")
    orders = recipe.coding.levels
    inside = (each for term in recipe.coding.terms.values() for part in term for each in part)
    curves = {}
    for name in dict.fromkeys(name for each in inside for name in columns_of(each)):
        column = table[name].dropna()
        if _is_factor(column):
            values = pd.Index(orders.get(name) or column.unique().tolist(), dtype=object)
        elif column.nunique() <= 2:
            values = pd.Index([int(x) if x.is_integer() else x for x in np.unique(column)], object)
        else:
            values = pd.Index(np.linspace(column.quantile(0.01), column.quantile(0.99), _POINTS))
        grid = pd.DataFrame(typical | {name: values.to_numpy()}).infer_objects()
        curves[name] = pd.DataFrame(predict(grid)).set_axis(values)
        with suppress(InputError):  # not every kind of model has intervals
            curves[name] = pd.DataFrame(predict(grid, "confidence")).set_axis(values)
    if not curves:
        raise InputError("The model has no terms, so there is no effect to draw.")
    return curves


def _is_factor(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.CategoricalDtype)
