"""The candidate models for one response, the ways to choose among them, and checks of a choice."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from copy import deepcopy
from dataclasses import replace
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from varsel.checks import as_spelt
from varsel.data.design import design_of_arrays
from varsel.errors import InputError, unknown
from varsel.families import Family, resolve_family
from varsel.model.problem import make_problem
from varsel.options import Given, Record, among, declared, takes, trust
from varsel.options.data import DataOptions
from varsel.options.exact import ExactOptions
from varsel.options.paths import LassoOptions, StepwiseOptions
from varsel.options.reading import ReadingOptions
from varsel.options.search import WorkOptions
from varsel.options.space import ArrayOptions, CompareOptions, FitOptions, SpaceOptions
from varsel.output import PathLike, check_target
from varsel.search.catalog import SEARCHES, make_search, misplaced, options_of
from varsel.selection.result import Selection
from varsel.show.blocks import Facts, Heading, Notice, Sentence
from varsel.show.page import Displayed, Page

# A script that only searches should not wait for these modules, or for pandas.
if TYPE_CHECKING:
    from varsel.comparison import Comparison
    from varsel.model.fit import Fit
    from varsel.report import Report
    from varsel.search.outcome import Search
    from varsel.terms import Subset
    from varsel.trust.averaging import Average
    from varsel.trust.inference import Inference
    from varsel.trust.stability import Stability
    from varsel.trust.study import Study
    from varsel.trust.validation import Validation


class ModelSpace(Displayed):
    """Every model that can be made of some candidate terms, on one fixed set of rows."""

    _inputs: tuple[PathLike, ...] = ()

    @takes(SpaceOptions)
    def __init__(self, given: Given) -> None:
        """Read the data, and prepare the candidates."""
        from varsel.data.prepare import prepare

        reading = given.get("reading") or {}
        for name in reading.keys() - declared(ReadingOptions).keys():
            raise unknown("option of `reading`", name, declared(ReadingOptions))
        options = SpaceOptions(**{**reading, **given})
        if options.data is None or not isinstance(options.formula, str | None):
            raise InputError('Give a formula and then the data, as in ModelSpace("y ~ .", frame).')
        if isinstance(options.data, str | os.PathLike):
            self._inputs = (options.data,)
        family = _family(options)
        self.design, rows, folds = prepare(
            options.formula,
            options.data,
            options.response,
            options.stream,
            ReadingOptions(**among(ReadingOptions, vars(options))),
            family=family,
            **among(DataOptions, given),
        )
        self._pose(rows, family, options, **({"fold_triangles": folds} if folds else {}))

    @classmethod
    @takes(ArrayOptions)
    def from_arrays(cls, given: Given) -> ModelSpace:
        """The columns of `X` as candidates for `y`. A float64 array is not copied."""
        space, options = cls.__new__(cls), ArrayOptions(**given)
        if options.X is None or options.y is None:
            raise InputError("Give the candidates `X` and the response `y`.")
        family, design = _family(options), among(DataOptions, given)
        space.design = design_of_arrays(options.X, options.y, family=family, **design)
        space._pose(space.design.sample, family, options)
        return space

    def _pose(
        self, rows: Any, family: Family, options: SpaceOptions | ArrayOptions, **settings: Any
    ) -> None:
        terms = self.design.terms
        if not family.gaussian:  # Every fit goes back to the rows, so they must be ours.
            rows = deepcopy(rows)
            self.design = replace(self.design, sample=rows)
        forced = terms.with_parents(terms.subset(options.include))
        settings |= {"convention": options.convention, "variance": options.variance}
        self.problem = make_problem(rows, terms, family, forced=forced, **settings)

    @property
    def terms(self) -> list[str]:
        """The names of the candidates."""
        return list(self.problem.terms.names)

    @property
    def n(self) -> int:
        """The number of rows that every model uses."""
        return self.problem.n

    @takes(ExactOptions, misplaced)
    def best(self, given: Given) -> Selection:
        """The best subset by a criterion, with a proof.

        If the search is cut short, the result has `optimal` false, a `bound` and the `gap`.
        """
        return self.select("best", **given)

    @takes(ExactOptions, misplaced)
    def best_by_size(self, given: Given) -> Selection:
        """The best subset of each size in `table`, and the criterion's choice among them."""
        return self.best(**dict(given, by_size=True))

    @takes(StepwiseOptions, misplaced)
    def forward(self, given: Given) -> Selection:
        """Start with no terms, and add the best one at each step."""
        return self.select("forward", **given)

    @takes(StepwiseOptions, misplaced)
    def backward(self, given: Given) -> Selection:
        """Start with every term, and drop the weakest at each step."""
        return self.select("backward", **given)

    @takes(StepwiseOptions, misplaced)
    def stepwise(self, given: Given) -> Selection:
        """Add terms one at a time, and drop any that are no longer needed."""
        return self.select("stepwise", **given)

    @takes(LassoOptions, misplaced)
    def lasso(self, given: Given) -> Selection:
        """Choose a point on the lasso path. The shrunken model predicts, and `fit` is its refit."""
        return self.select("lasso", **given)

    @takes(trust.AnySearchOptions, misplaced)
    def select(self, given: Given) -> Selection:
        """Run a search by its name, with its own options."""
        search = self.search_named(given.pop("search", "best"), **given)
        outcome = search(self.problem)
        search = search.adjusted(executor=None)  # The result outlives the executor.
        return Selection(search, outcome, self.problem, self.design, search.firth, self._inputs)

    def search_named(self, name: str, criterion: str | float | None = None, **given: Any) -> Search:
        """A search to run on `problem`. With rows in time order, its folds keep that order."""
        if self.design.ordered and "ordered" in options_of(name):
            given = {"ordered": True, "gap": max(self.design.recipe.lead - 1, 0)} | given
        return make_search(name, criterion, **given)

    @takes(FitOptions)
    def fit(self, given: Given) -> Fit:
        """Fit given terms."""
        from varsel.model.fit import Fit

        options, design = FitOptions(**given), self.design
        subset = self.subset(self.terms if options.terms is None else given["terms"])
        return Fit.of(self.problem, subset, design.recipe, firth=options.firth, rows=design.rows)

    @takes(cast(Callable[..., Record], CompareOptions))
    def compare(self, given: Given, *models: Any) -> Comparison:
        """Set models side by side or, if none is given, the searches.

        The `models` are lists of terms, fits or selections, or one mapping from names to these.
        The terms of each are fitted afresh in this space.
        """
        from varsel.comparison import compare_models, compare_searches

        if not models:
            criteria, searches = given.pop("criteria", None), given.pop("searches", SEARCHES)
            return compare_searches(self, criteria, searches, given)
        if given:
            raise InputError("Given models are compared by every criterion, with no options.")
        return compare_models(self, models)

    @takes(trust.StabilityOptions, misplaced)
    def stability(self, given: Given) -> Stability:
        """Repeat the whole selection on resampled rows, to see how much the choice varies."""
        from varsel.trust.repeats import Runner
        from varsel.trust.stability import stability

        options = trust.StabilityOptions(**given)
        study, runner = self._study(options, given), Runner(**among(WorkOptions, vars(options)))
        return stability(study, runner, options.repeats, options.method, options.fraction)

    @takes(trust.ValidateOptions, misplaced)
    def validate(self, given: Given) -> Validation:
        """Estimate the prediction error by cross-validation, selecting afresh in each fold."""
        from varsel.trust.repeats import Runner
        from varsel.trust.validation import validate

        options = trust.ValidateOptions(**given)
        study, runner = self._study(options, given), Runner(**among(WorkOptions, vars(options)))
        return validate(study, runner, options.folds, options.repeats)

    @takes(trust.AverageOptions, misplaced)
    def average(self, given: Given) -> Average:
        """Average over the best models, with the weights that an information criterion gives.

        The exact search gives the best models of all, and any other gives those on its path.
        """
        from varsel.trust.averaging import average

        options = trust.AverageOptions(**given)
        return average(self._study(options, given, **among(WorkOptions, given)), options.top)

    @takes(trust.InferOptions, misplaced)
    def infer(self, given: Given) -> Inference:
        """Select, and give intervals and p-values that allow for the selection."""
        from varsel.trust.inference import infer

        options = trust.InferOptions(**given)
        study = self._study(options, given, **among(WorkOptions, given))
        return infer(study, options.method, options.level, options.fraction, options.threads)

    @takes(trust.ReportOptions, misplaced)
    def report(self, given: Given) -> Report:
        """Write one self-contained HTML page on the choice and how far to trust it."""
        from varsel.report import report

        if given.get("path") is not None:
            check_target(given["path"], self._inputs)
        return report(self, **given)

    def _study(self, options: trust.StudyOptions, given: Given, **work: Any) -> Study:
        from varsel.trust.study import Study

        own, chosen = options.for_search(given), options.search
        ordered = self.design.ordered if given.get("ordered") is None else options.ordered
        gap = given.get("gap", max(self.design.recipe.lead - 1, 0))
        if isinstance(chosen, str):
            search, outcome = self.search_named(chosen, **own), None
            work |= {"seed": options.seed, "ordered": ordered, "gap": gap if ordered else 0}
        elif not isinstance(chosen, Selection) or chosen.search is None or own.keys() - {"firth"}:
            raise InputError(
                "`search` must be the name of a search, or a Selection that was not loaded from a "
                "file. A Selection brings its own criterion and options."
            )
        else:
            search = chosen.search.adjusted(**own)
            outcome = chosen.outcome if chosen.problem.triangle is self.problem.triangle else None
        if search.firth:
            self.problem.estimate((), True)  # A family that lacks it is refused now, and once.
        return Study(
            problem=self.problem,
            design=self.design,
            search=search.adjusted(**work),
            outcome=outcome,
            firth=search.firth,
            seed=options.seed,
            groups=None if given.get("group_by") is None else self.group_codes(given["group_by"]),
            ordered=ordered,
            gap=gap,
        )

    def group_codes(self, group_by: Any) -> np.ndarray:
        import pandas as pd

        self.problem.rows("`group_by`")
        assert self.design.rows is not None
        if isinstance(group_by, str):
            if self.design.table is None:
                raise InputError(
                    "This space has no named columns. Give `group_by` a label per row."
                )
            group_by = as_spelt(group_by, self.design.table.columns)
            if group_by not in self.design.table.columns:
                raise unknown("column", group_by, self.design.table.columns)
            group_by = self.design.table[group_by]
        rows = self.design.usage.rows_read
        if np.shape(group_by) != (rows,):
            raise InputError(
                f"`group_by` must be a column's name, or {rows:,} labels, one per row."
            )
        codes = pd.factorize(np.asarray(group_by)[self.design.rows])[0]
        if codes.min() < 0:
            row = self.design.rows[codes.argmin()] + 1
            raise InputError(f"`group_by` has no value in row {row}. Fill it in, or drop the row.")
        if codes.max() == 0:
            raise InputError("`group_by` puts all the rows in one group. It needs at least two.")
        return codes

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


def _family(options: SpaceOptions | ArrayOptions) -> Family:
    return resolve_family(
        options.family, options.link, dispersion=options.dispersion, theta=options.theta
    )
