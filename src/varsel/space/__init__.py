"""The candidate models for one response, the ways to choose among them, and checks of a choice."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

from varsel.data.recipe import Design
from varsel.errors import InputError
from varsel.model.fit import Fit
from varsel.model.problem import Problem
from varsel.options import Given, Record, among, takes, trust
from varsel.options.exact import ExactOptions
from varsel.options.paths import LassoOptions, RidgeOptions, StepwiseOptions
from varsel.options.search import WorkOptions
from varsel.options.space import (
    ArrayOptions,
    CompareOptions,
    EstimatesOptions,
    FitOptions,
    ImputedOptions,
    SpaceOptions,
)
from varsel.output import check_target
from varsel.search.catalog import COMPARED, make_search, misplaced
from varsel.search.outcome import Search
from varsel.selection.result import Selection
from varsel.show.blocks import Facts, Heading, Notice, Sentence
from varsel.show.page import Displayed, Page
from varsel.space import posing
from varsel.terms import Subset

if TYPE_CHECKING:  # A search alone should not wait for these imports.
    from varsel.comparison import Comparison
    from varsel.missing.gaps import Gaps
    from varsel.report import Report
    from varsel.trust.averaging import Average
    from varsel.trust.effect import Effect
    from varsel.trust.inference import Inference
    from varsel.trust.repeats import Runner
    from varsel.trust.stability import Stability
    from varsel.trust.study import Study
    from varsel.trust.validation import Validation


class ModelSpace(Displayed):
    """Every model that can be made of some candidate terms, on one fixed set of rows."""

    @takes(SpaceOptions)
    def __init__(self, given: Given) -> None:
        """Read the data, and prepare the candidates."""
        self._pose(*posing.of_table(given), given)

    @classmethod
    @takes(ArrayOptions)
    def from_arrays(cls, given: Given) -> ModelSpace:
        """The columns of `X` as candidates for `y`. A float64 array is not copied."""
        return cls.__new__(cls)._pose(*posing.of_arrays(given), given)

    @classmethod
    @takes(ImputedOptions)
    def from_imputations(cls, given: Given) -> ModelSpace:
        """One space across imputations of your own. Its fits are pooled by Rubin's rules."""
        return cls.__new__(cls)._pose(*posing.of_imputations(given), given)

    @classmethod
    @takes(EstimatesOptions)
    def from_estimates(cls, given: Given) -> ModelSpace:
        """The terms of a model that another program fitted, such as a mixed model or a GEE.

        A subset is judged by the Wald statistic of what it drops. Coefficients that are named as
        `g[T.b]` and `g[T.c]` are one term.
        """
        from varsel.model.estimates import problem_of_estimates

        options = EstimatesOptions(**given)
        if options.coefficients is None or options.covariance is None or options.n is None:
            raise InputError("Give `coefficients`, their `covariance`, and the number of rows `n`.")
        design, problem = problem_of_estimates(
            options.coefficients, options.covariance, options.n, options.include, options.exclude
        )
        return cls.__new__(cls)._pose(design, problem, given)

    def _pose(self, design: Design, problem: Problem, given: Given) -> ModelSpace:
        self.design, self.problem, data = design, problem, given.get("data")
        self._inputs = (data,) if isinstance(data, str | os.PathLike) else ()
        self._ordered = design.ordered or str(given.get("cov")).casefold().startswith("newey")
        return self

    @property
    def terms(self) -> list[str]:
        """The names of the candidates."""
        return list(self.problem.terms.names)

    @property
    def n(self) -> int:
        """The number of rows that every model uses."""
        return self.problem.n

    @cached_property
    def gaps(self) -> Gaps:
        """The missing cells, and what was put in their place."""
        from varsel.missing.gaps import Gaps

        return Gaps.of(self.design, self.problem)

    @takes(ExactOptions, misplaced)
    def best(self, given: Given) -> Selection:
        """The best subset by a criterion, with a proof.

        If the search is cut short, the result has `optimal` false, a `bound` and the `gap`.
        """
        return self.select("best", **given)

    @takes(ExactOptions, misplaced)
    def best_by_size(self, given: Given) -> Selection:
        """The best subset of each size in `table`, and the criterion's choice among them."""
        given["by_size"] = True
        return self.select("best", **given)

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

    @takes(RidgeOptions, misplaced)
    def ridge(self, given: Given) -> Selection:
        """Shrink every coefficient, and drop none. By default, cross-validation says how far."""
        return self.select("ridge", **given)

    @takes(trust.AnySearchOptions, misplaced)
    def select(self, given: Given) -> Selection:
        """Run a search by its name, with its own options."""
        search = self._search(given.pop("search", "best"), given)
        return Selection.of(search, self.problem, self.design, self._inputs)

    def _search(self, search: str | Search, given: Given) -> Search:
        if isinstance(search, str):
            timed = {name: given.get(name, value) for name, value in self._time_order.items()}
            return make_search(search, **posing.with_own_folds(self.design, given)).adjusted(
                **timed
            )
        if not isinstance(search, Search) or given.keys() - {"firth"}:
            raise InputError("Name the `search`, or give a Search that brings its own options.")
        return search.adjusted(**given)

    @property
    def _time_order(self) -> Given:
        """With rows in time order, every fold keeps that order."""
        gap = max(self.design.recipe.lead - 1, 0)
        return {"ordered": True, "gap": gap} if self._ordered else {}

    @takes(FitOptions)
    def fit(self, given: Given) -> Fit:
        """Fit given terms."""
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

        options, problem, design = CompareOptions(**given), self.problem, self.design
        by: Any = options.criteria
        criteria = by if isinstance(by, list | tuple | None) else [by]
        if not models:
            searches = COMPARED if options.searches is None else options.searches
            shared = among(ExactOptions, given) | self._time_order
            return compare_searches(problem, design, criteria, searches, **shared)
        if len(criteria or ()) > 1 or given.keys() - {"criteria"}:
            raise InputError("Given models take no options but one of `criteria`, for the weights.")
        first = models[0]
        if len(models) == 1 and isinstance(first, list | tuple):
            models = models if all(isinstance(item, str) for item in first) else tuple(first)
        named = first if isinstance(first, Mapping) else dict(enumerate(models, 1))
        subsets = {str(name): self.subset(model) for name, model in named.items()}
        return compare_models(problem, design, subsets, *criteria or ())

    @takes(trust.StabilityOptions, misplaced)
    def stability(self, given: Given) -> Stability:
        """Repeat the whole selection on resampled rows, to see how much the choice varies."""
        from varsel.trust.stability import stability

        options = trust.StabilityOptions(**given)
        study, runner = self._study(options, given)
        return stability(study, runner, options.repeats, options.method, options.fraction)

    @takes(trust.ValidateOptions, misplaced)
    def validate(self, given: Given) -> Validation:
        """Estimate the prediction error by cross-validation, selecting afresh in each fold."""
        from varsel.trust.validation import validate

        options = trust.ValidateOptions(**posing.with_own_folds(self.design, given))
        return validate(*self._study(options, given), options)

    @takes(trust.AverageOptions, misplaced)
    def average(self, given: Given) -> Average:
        """Average over the best models, with the weights that an information criterion gives.

        The exact search gives the best models of all, and any other gives those on its path.
        """
        from varsel.trust.averaging import average

        options = trust.AverageOptions(**given)
        study, runner = self._study(options, given, **among(WorkOptions, given))
        return average(study, options.top, runner.time_limit)

    @takes(trust.InferOptions, misplaced)
    def infer(self, given: Given) -> Inference:
        """Select, and give intervals and p-values that allow for the selection."""
        from varsel.trust.inference import infer

        options = trust.InferOptions(**given)
        study, _ = self._study(options, given, **among(WorkOptions, given))
        return infer(study, options)

    @takes(trust.EffectOptions, misplaced)
    def effect(self, given: Given) -> Effect:
        """Estimate one term's effect, with its controls chosen by double selection."""
        from varsel.trust.effect import effect

        options = trust.EffectOptions(**given)
        if not isinstance(options.term, str):
            raise InputError("Name the `term` whose effect is wanted.")
        study, _ = self._study(options, given, **among(WorkOptions, given))
        return effect(study, options.term, options.level)

    @takes(trust.ReportOptions, misplaced)
    def report(self, given: Given) -> Report:
        """Write one self-contained HTML page on the choice and how far to trust it."""
        from varsel.report import report

        options = trust.ReportOptions(**posing.with_own_folds(self.design, given))
        if options.path is not None:
            check_target(options.path, self._inputs)
        result = report(*self._study(options, given), options)
        if options.path is not None:
            result.save(options.path, self._inputs)
        return result

    def _study(
        self, options: trust.StudyOptions, given: Given, **work: Any
    ) -> tuple[Study, Runner]:
        from varsel.trust.repeats import Runner
        from varsel.trust.study import Study

        search, own = options.search, options.for_search(given)
        if not isinstance(search, Selection):
            search = self._search(search, own)
        elif own.keys() - {"firth"}:
            raise InputError("A Selection brings its own criterion and options. Leave them out.")
        work |= {"firth": options.firth} if "firth" in own else {}
        ordered = self._ordered if given.get("ordered") is None else options.ordered
        rows = options.seed, given.get("group_by"), ordered, given.get("gap")
        study = Study.of(self.problem, self.design, search, *rows, **work)
        return study, Runner(**among(WorkOptions, given))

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
        terms = model.terms if isinstance(model, Fit | Selection) else model
        if not isinstance(terms, Iterable):
            raise InputError(f"A model is a list of terms, a fit or a selection, not {model!r}.")
        return tuple(sorted({*self.problem.terms.subset(terms), *self.problem.forced}))
