"""The format of a saved model, and the migrations from earlier versions of it.

docs/saved-models.md describes it. A new field needs a default, so that earlier files still open.
Any other change needs a new version with its migration.
"""

from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta, Struct

from varsel.data.limits import MAX_ORDER
from varsel.estimate import FIRTH

FORMAT = "varsel-model"
VERSION = 2

Whole = Annotated[int, Meta(ge=0, lt=2**62)]
Number = Annotated[float, Meta(gt=-1.7e308, lt=1.7e308)]
Size = Annotated[float, Meta(ge=0, lt=1.7e308)]
Positive = Annotated[float, Meta(gt=0, lt=1.7e308)]
Expression = str
"""Formula text, which varsel's own parser reads."""
Array = np.ndarray
"""Finite numbers, in nested lists."""
Table = dict[str, list[Any]]
"""Columns by name. An undefined number is null, and an infinite one is "inf" or "-inf"."""


class SavedFamily(Struct):
    link: str
    dispersion: Positive | None
    theta: Positive | None
    quasi: bool = False
    ties: str | None = None


class SavedGrouping(Struct):
    variables: Annotated[list[Expression], Meta(min_length=1)]
    labels: tuple[str, ...]


class SavedResponse(Struct):
    name: str
    variable: Expression
    event: str | None
    trials: Expression | None
    weights: Expression | None
    lead: Whole
    index: str | None
    status: Expression | None = None
    start: Expression | None = None
    classes: tuple[str, ...] = ()
    strata: SavedGrouping | None = None
    absorbed: list[SavedGrouping] = []
    clusters: list[SavedGrouping] = []
    survey_strata: SavedGrouping | None = None
    weight_kind: Literal["precision", "frequency", "sampling"] = "precision"


class SavedProduct(Struct):
    variables: Annotated[list[Expression], Meta(min_length=1, max_length=MAX_ORDER)]
    uncontrasted: list[Expression]


class SavedTerm(Struct):
    name: str
    products: list[SavedProduct]


class SavedRecipe(Struct):
    response: SavedResponse
    intercept: bool
    terms: list[SavedTerm]
    offsets: list[Expression]
    levels: dict[Expression, Annotated[tuple[str, ...], Meta(min_length=2)]]
    learned: dict[Expression, Annotated[list[Number], Meta(min_length=1)]]
    inputs: tuple[str, ...]
    missing: tuple[str, ...] = ()


class SavedBaseline(Struct):
    n: Annotated[int, Meta(ge=1, lt=2**62)]
    columns: Whole
    null_deviance: Size
    variance: Positive | None
    loglik_constant: Number
    dispersion: Positive
    convention: str
    likelihood: Literal["gaussian", "gamma", "scaled"]
    discrete: bool
    counts: bool
    nuisance: Whole
    quasi: bool = False
    events: Positive | None = None
    candidates: Whole | None = None
    per_column: Annotated[int, Meta(ge=1, lt=2**31)] = 1
    extra: Annotated[int, Meta(ge=-1, lt=2**62)] = 0
    basis: str = ""
    df: Size | None = None
    intercept: bool | None = None
    """If absent, the recipe's. A Cox model's factors have contrasts, but it has no intercept."""


class SavedPooling(Struct):
    imputations: Annotated[int, Meta(ge=2, lt=2**31)]
    within_root: Array
    between_root: Array
    complete_df: Whole | Size | None


class SavedCompletion(Struct):
    means: Array
    covariance: Array


class SavedEstimate(Struct):
    columns: list[Whole]
    intercept: bool
    centre: Array
    centred_coefficients: Array
    information_root: Array
    deviance: Size
    dispersion: Size | None
    df: Whole | Size | None
    statistics: dict[str, Number | None]
    trouble: str | None
    notes: tuple[str, ...]
    robust_root: Array | None = None
    predictors: tuple[str, ...] = ()
    parallel: bool = False
    arrays: dict[str, Array] = {}
    pooling: SavedPooling | None = None
    completion: SavedCompletion | None = None
    effects: tuple[Array, ...] = ()


class SavedRedundancy(Struct):
    column: Whole
    sources: list[Whole]


class SavedSelection(Struct):
    method: str
    criterion: str | None
    criterion_label: str | None
    evaluated: Whole
    optimal: bool
    stopped: str | None
    bound: Number | None
    gap: Number | None
    firth: bool
    notes: list[str]
    data_used: list[str]
    shrunken: dict[str, Number] | None
    table: Table
    steps: Table
    sizes: Table | None = None
    candidates: Table | None = None
    forecast: Table | None = None
    path: Table | None = None
    penalised: SavedEstimate | None = None


class SavedModel(Struct, kw_only=True):
    format: str = FORMAT
    version: int = VERSION
    kind: str
    """The family's name, which says what kind of model this is."""
    coefficients: Any = None
    """Each coefficient by name. It is for people and other programs, and loading ignores it."""
    family: SavedFamily
    recipe: SavedRecipe
    baseline: SavedBaseline
    estimate: SavedEstimate
    standardisers: Array
    redundant: list[SavedRedundancy]
    selection: SavedSelection | None


def _from_version_1(old: dict[str, Any]) -> None:
    """A lasso of version 1 predicted by its refit, so it gets no `penalised` estimate."""
    kind, baseline, estimate = old["family"]["name"], old["baseline"], old["estimate"]
    old |= {"kind": kind, "standardisers": estimate["standardisers"]}
    counts = kind in ("binomial", "poisson")
    discrete = counts or kind == "negative_binomial"
    baseline["likelihood"] = "gaussian" if kind == "gaussian" else "scaled"
    baseline |= {"discrete": discrete, "counts": counts, "nuisance": int(not counts)}
    estimate["df"] = None if discrete else baseline["n"] - len(estimate["centred_coefficients"])
    estimate["intercept"] = old["recipe"]["intercept"]
    estimate["information_root"] = estimate["centred_root"]
    if selection := old["selection"]:
        selection["firth"] = FIRTH in estimate["notes"]
        for name in ("table", "steps"):
            rows = selection[name]
            selection[name] = {key: [row[key] for row in rows] for key in (rows or [{}])[0]}


MIGRATIONS = {1: _from_version_1}
"""Each turns a document of its version into one of the next, in place."""
