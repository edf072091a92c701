"""The candidate models for one response, and the ways to choose among them."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any, Self

from varsel.data.design import Options, design_of_arrays
from varsel.errors import InputError, unknown
from varsel.families import resolve_family
from varsel.model.build import make_problem
from varsel.output import PathLike, check_target
from varsel.search.catalog import SEARCHES, make_search, options_of
from varsel.selection.result import Selection
from varsel.show.blocks import Facts, Heading, Notice, Sentence
from varsel.show.page import Displayed, Page
from varsel.trust.methods import TrustMethods

if TYPE_CHECKING:
    from varsel.comparison import Comparison
    from varsel.model.fit import Fit
    from varsel.search.outcome import Search
    from varsel.terms import Subset

Choice = str | float | None
_DESIGN_OPTIONS = {field.name for field in fields(Options)}


class ModelSpace(TrustMethods, Displayed):
    """Every model that can be made of some candidate terms, on one fixed set of rows.

    Parameters
    ----------
    formula
        The response and the candidates as in R, such as "log(y) ~ . - x + a*b".
    data
        A pandas, polars, pyarrow or Dask frame, a file or folder, or an iterator of frames.
    response
        In place of a formula: the column to explain by all the others.
    weights, offset, exposure, trials
        A column's name, or an array.
    include
        Terms that every model must hold.
    family, link
        "gaussian", "binomial", "poisson", "gamma" or "negative_binomial", and its link.
    theta, dispersion, variance
        The negative binomial's shape, the gamma's dispersion, or Cp's error variance, in place of
        the full model's.
    event
        The level of a yes/no response that counts as the event.
    exclude, categorical
        Columns that are not candidates, and columns of codes that stand for levels.
    groups
        A name for each list of terms that enter and leave as one.
    interactions, squares
        Add every product of two candidates, or the square of every numeric one.
    hierarchy, intercept
        False lets an interaction enter without its main effects, or fits through the origin.
    lead, index
        Explain the response `lead` rows later, with the rows in the order of the column `index`.
    convention
        Whose AIC and BIC to print: "statsmodels", "r", "step", "sas" or "islr".
    stream
        Whether to read a file in chunks and keep no rows. By default, large files are streamed.
    reading
        For a file, the options of `read`, such as {"sheet": "2024"}.
    """

    _inputs: tuple[PathLike, ...] = ()

    def __init__(
        self,
        formula: str | None = None,
        data: Any = None,
        *,
        response: str | None = None,
        weights: Any = None,
        include: str | Iterable[str] = (),
        family: str = "gaussian",
        stream: bool | None = None,
        reading: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> None:
        from varsel.data.files import Reading
        from varsel.data.stream import prepare

        if data is None or not isinstance(formula, str | None):
            raise InputError('Give a formula and then the data, as in ModelSpace("y ~ .", frame).')
        settings, options = _sorted_out(weights=weights, include=include, family=family, **options)
        readable = [field.name for field in fields(Reading)]
        for name in set(reading or ()).difference(readable):
            raise unknown("option of `reading`", name, readable)
        if isinstance(data, str | os.PathLike):
            self._inputs = (data,)
        self.design, rows, folds = prepare(
            formula, data, response, stream, Reading(**reading or {}), **options
        )
        self._pose(rows, settings | ({"fold_triangles": folds} if folds else {}), options)

    @classmethod
    def from_arrays(cls, X: Any, y: Any, **options: Any) -> Self:
        """The columns of `X` as candidates for `y`, with the options of `ModelSpace`.

        The names are a frame's own, or else x0, x1 and so on. A float64 array is not copied.
        """
        space = cls.__new__(cls)
        settings, options = _sorted_out(**options)
        space.design = design_of_arrays(X, y, **options)
        space._pose(space.design.sample, settings, options)
        return space

    def _pose(self, rows: Any, settings: dict[str, Any], options: dict[str, Any]) -> None:
        terms = self.design.terms
        if not settings["family"].gaussian:  # every fit goes back to the rows, so they must be ours
            rows = deepcopy(rows)
            self.design = replace(self.design, sample=rows)
        forced = terms.with_parents(terms.subset(options["include"]))
        self.problem = make_problem(rows, terms, forced=forced, **settings)

    @property
    def terms(self) -> list[str]:
        """The names of the candidates."""
        return list(self.problem.terms.names)

    @property
    def n(self) -> int:
        """The number of rows that every model uses."""
        return self.problem.n

    def best(
        self,
        criterion: Choice = None,
        *,
        max_size: int | None = None,
        top: int = 1,
        time_limit: float | None = 60,
        **options: Any,
    ) -> Selection:
        """The best subset by a criterion, with a proof.

        Parameters
        ----------
        criterion
            A name such as "bic", "aic", "aicc", "cp" or "adj_r2", or a penalty per parameter. The
            default is BIC, or extended BIC when the candidates outnumber the rows.
        max_size, top
            The most terms in a model, and how many of the best models to list in `table`.
        time_limit
            Seconds, or None. At the limit, or on Ctrl-C, the best model so far is returned with
            `optimal` false, a `bound` and the `gap`.
        options
            The other options of the exact search, such as `within` and the constraints.
        """
        options |= {"max_size": max_size, "top": top, "time_limit": time_limit}
        return self.select("best", criterion, **options)

    def best_by_size(self, criterion: Choice = None, **options: Any) -> Selection:
        """The best subset of each size in `table`, and the criterion's choice among them.

        It takes the options of `best`, such as `max_size` and `time_limit`.
        """
        return self.best(criterion, **options | {"by_size": True})

    def forward(self, criterion: Choice = None, **options: Any) -> Selection:
        """Add the best term at each step. It takes the options of the stepwise searches."""
        return self.select("forward", criterion, **options)

    def backward(self, criterion: Choice = None, **options: Any) -> Selection:
        """Drop the weakest term at each step. It takes the options of the stepwise searches."""
        return self.select("backward", criterion, **options)

    def stepwise(self, criterion: Choice = None, **options: Any) -> Selection:
        """Add or drop a term at each step. It takes the options of the stepwise searches."""
        return self.select("stepwise", criterion, **options)

    def lasso(self, criterion: Choice = None, **options: Any) -> Selection:
        """Choose a point on the lasso path, and refit its terms. It takes the lasso's options."""
        return self.select("lasso", criterion, **options)

    def select(
        self, search: str, criterion: Choice = None, *, firth: bool = False, **options: Any
    ) -> Selection:
        """Run a search by its name. For any search, `firth` refits the choice by Firth's method."""
        plan: Any = self.search_named(search, criterion, **options)
        outcome = plan(self.problem)
        if options.get("executor") is not None:  # the result outlives the executor
            plan = replace(plan, executor=None)
        return Selection(plan, outcome, self.problem, self.design, firth, self._inputs)

    def search_named(self, name: str, criterion: Choice = None, **options: Any) -> Search:
        """A search to run on `problem`. With rows in time order, its folds keep that order."""
        for option in options.keys() & _DESIGN_OPTIONS:
            raise InputError(f"Give `{option}` to the ModelSpace: it holds for every search.")
        if self.design.ordered and "ordered" in options_of(name):
            options = {"ordered": True, "gap": max(self.design.recipe.lead - 1, 0)} | options
        return make_search(name, criterion, **options)

    def fit(self, terms: str | Iterable[str] | None = None, *, firth: bool = False) -> Fit:
        """Fit these terms together with the forced ones. The default is every candidate."""
        from varsel.model.fit import Fit

        subset = self.subset(self.terms if terms is None else terms)
        return Fit.of(self.problem, subset, self.design.recipe, firth=firth, rows=self.design.rows)

    def compare(
        self,
        *models: Any,
        criteria: Choice | Sequence[Choice] = None,
        searches: str | Sequence[str] = tuple(SEARCHES),
        **options: Any,
    ) -> Comparison:
        """Set models side by side or, if none is given, the searches.

        Parameters
        ----------
        models
            Lists of terms, fits or selections, or one mapping from names to these. The terms of
            each are fitted afresh in this space.
        criteria, searches
            What to run. The default is every search, under AIC and under the default criterion.
        options
            `max_size` for every search; `time_limit`, `threads` and `executor` for the exact one.
        """
        from varsel.comparison import compare_models, compare_searches

        if not models:
            return compare_searches(self, criteria, searches, options)
        if options or criteria is not None:
            raise InputError(
                "Given models are compared by every criterion, with no search options."
            )
        return compare_models(self, models)

    def report(
        self, path: Any = None, search: Any = "best", criterion: Choice = None, **options: Any
    ) -> Any:
        """Write one self-contained HTML page on the choice and how far to trust it."""
        from varsel.report import report

        if path is not None:
            check_target(path, self._inputs)
        return report(self, path, search, criterion, **options)

    def page(self) -> Page:
        parts, usage = self.to_dict(), self.design.usage
        facts = {
            name.capitalize(): parts[name] for name in ("response", "family", "terms", "forced")
        }
        return Page(
            Heading(f"Model space of {len(self.terms):,} candidates"),
            Facts(facts | ({"Terms": [*self.terms[:50], "..."]} if len(self.terms) > 50 else {})),
            map(Notice, usage.warnings()),
            map(Sentence, usage.sentences()),
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            "response": self.design.response,
            "family": self.problem.family.label,
            "terms": self.terms,
            "forced": self.problem.terms.names_of(self.problem.forced),
            "n": self.n,
            "data": self.design.usage.to_dict(),
        }

    def subset(self, model: Any) -> Subset:
        """The indices of a model's terms and the forced ones."""
        terms = getattr(model, "terms", model)
        if not isinstance(terms, Iterable):
            raise InputError(f"A model is a list of terms, a fit or a selection, not {model!r}.")
        return tuple(sorted({*self.problem.terms.subset(terms), *self.problem.forced}))


def _sorted_out(
    *,
    include: str | Iterable[str] = (),
    family: str = "gaussian",
    link: str | None = None,
    theta: float | None = None,
    dispersion: float | None = None,
    convention: str = "statsmodels",
    variance: float | None = None,
    **options: Any,
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The user's options as those of the problem and those of the design."""
    resolved = resolve_family(family, link, dispersion=dispersion, theta=theta)
    settings = {"family": resolved, "convention": convention, "variance": variance}
    for name in options.keys() - _DESIGN_OPTIONS:
        raise unknown("option", name, sorted({*_DESIGN_OPTIONS, *settings, "link", "theta"}))
    include = (include,) if isinstance(include, str) else tuple(include or ())
    return settings, options | {"include": include, "family": resolved}
