"""What the report says: each analysis in turn, within a share of the time."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from importlib.util import find_spec
from typing import Any, TypeVar

from varsel.comparison import Comparison, compare_searches
from varsel.errors import InputError
from varsel.report.collinearity import collinearity
from varsel.report.document import Report, Section, document
from varsel.report.methods import paragraph
from varsel.search.catalog import make_search
from varsel.search.outcome import Outcome, Search
from varsel.selection.result import Selection
from varsel.selection.screen import figures as usual_figures
from varsel.show.blocks import Facts, Heading, Notice, Sentence, Table
from varsel.show.page import Page
from varsel.trust.averaging import average
from varsel.trust.inference import infer
from varsel.trust.repeats import Runner
from varsel.trust.stability import stability
from varsel.trust.study import Finding, Study
from varsel.trust.validation import validate

Result = TypeVar("Result")

_NEAR_BEST, _AVERAGED = 10, 1000


def report(study: Study, runner: Runner, data: Page, repeats: int, folds: int) -> Report:
    """Select, and check the choice in every way. `data` describes the space.

    The exact searches and the resampling each take a share of the runner's time.
    """
    problem, design = study.problem, study.design

    def within(share: float) -> Runner:
        return replace(runner, time_limit=runner.time_limit and share * runner.time_limit)

    def limited(search: Search, share: float) -> Search:
        return search.adjusted(**vars(within(share)) | {"executor": None})

    def selected(search: Search, outcome: Outcome | None = None) -> Selection:
        outcome = outcome or search(problem).uninterrupted()
        return Selection.of(search, problem, design, outcome=outcome)

    study = replace(study, search=limited(study.search, 0.2))
    study = replace(study, outcome=study.choice())
    choice, by = selected(study.search, study.outcome), study.choice().criterion
    # The other exact searches keep the constraints of this one.
    own = vars(study.search) | {"criterion": by, "by_size": False, "within": None}
    exact = limited(make_search("best").adjusted(**own), 0.1)
    weighting = exact.adjusted(criterion=by if by and by.likelihood else None)
    shared = {"max_size": exact.max_size, **vars(within(0.05)), "executor": None}

    draft = _Draft()
    draft.add("Data", lambda: _headless(data))
    draft.add("Collinearity", lambda: collinearity(study))
    draft.add("The choice", lambda: choice, _with_its_title, _own_figures)
    draft.add(
        "Near-best models",
        lambda: selected(exact.adjusted(top=_NEAR_BEST)),
        _near_best,
        lambda near: [near.plot("map")],
    )
    draft.add(
        "Searches side by side", lambda: compare_searches(problem, design, **shared), _side_by_side
    )
    stable = draft.add(
        "Stability",
        lambda: _finished(stability(study, within(0.35), repeats)),
        _finding,
        lambda result: [result.plot()],
    )
    honest = draft.add(
        "Honest error", lambda: _finished(validate(study, within(0.15), folds)), _finding
    )
    inference = draft.add(
        "Inference", lambda: infer(replace(study, search=limited(study.search, 0.1))), _finding
    )
    averaged = replace(study, search=weighting, outcome=None)
    draft.add("Model averaging", lambda: average(averaged, _AVERAGED), _finding)
    methods = paragraph(study, choice, stable, honest, inference)
    draft.sections.append(Section("Methods", Page(Sentence(methods))))

    facts = {"Chosen": choice.terms, "Search": choice.method, "Proved best": choice.optimal}
    if honest:
        facts |= {"Apparent R²": honest.apparent_r2, "Honest R²": honest.honest_r2}
    if stable:
        facts["Same model"] = f"in {stable.frequency:.1%} of {stable.tally.used:,} resamples"
    summary = Page(Facts(facts), draft.notices())
    title = f"Which variables explain {design.response}?"
    return Report(document(title, summary, draft.sections), summary, methods)


def _finished(result: Any) -> Any:
    """Resampling keeps what it has on Ctrl-C, but the report must then stop."""
    if result.tally.stopped == "interrupt":
        raise KeyboardInterrupt
    return result


class _Draft:
    """The sections so far. An analysis that this data does not allow leaves its reason."""

    def __init__(self) -> None:
        self.sections: list[Section] = []
        self.draws = find_spec("matplotlib") is not None

    def add(
        self,
        title: str,
        analyse: Callable[[], Result],
        page: Callable[[Any], Page] = Page,
        figures: Callable[[Result], Iterable[Any]] = lambda result: (),
    ) -> Result | None:
        try:
            result = analyse()
        except InputError as refusal:
            self.sections.append(Section(title, Page(Notice(f"Left out. {refusal}"))))
            return None
        drawn = list(figures(result)) if self.draws else []
        self.sections.append(Section(title, page(result), drawn))
        return result

    def notices(self) -> list[Notice]:
        """Each notice once, under the title of the first section that has it."""
        titles: dict[str, str] = {}
        for title, page, _ in self.sections:
            for block in page:
                if isinstance(block, Notice):
                    titles.setdefault(block.text, title)
        if not self.draws:
            titles["They need matplotlib, which the 'plot' extra installs."] = "Plots"
        return [Notice(f"{title}: {text}") for text, title in titles.items()]


def _finding(result: Finding) -> Page:
    """What a check shows by itself, less what the report has said already."""
    return Page(map(Notice, result.notes), _headless(result.body()))


def _headless(page: Page) -> Page:
    return Page(block for block in page if not isinstance(block, Heading))


def _with_its_title(choice: Selection) -> Page:
    return Page(Sentence(f"{b.text}.") if isinstance(b, Heading) else b for b in choice.page())


def _own_figures(choice: Selection) -> list[Any]:
    kinds = {
        "criterion": True,
        "path": not choice.steps.empty,
        "coefficients": choice.terms,
        "residuals": True,
    }
    figures = []
    for kind in filter(kinds.get, kinds):
        with suppress(InputError):  # not every kind of model has residuals
            figures.append(choice.plot(kind))
    return figures


def _side_by_side(comparison: Comparison) -> Page:
    proved = comparison.table.groupby("criterion")["optimal"].any().all()
    unproved = Notice("An exact search stopped early, so a shortfall may be understated.")
    return Page(None if proved else unproved, _headless(comparison.page()))


def _near_best(near: Selection) -> Page:
    table = near.table
    shown = table[["size"]].join(usual_figures(table, near.criterion)).assign(terms=table["terms"])
    unproved = f"The search stopped early ({near.stopped}), so better models may exist."
    return Page(
        None if near.optimal else Notice(unproved),
        Table(shown, f"The best models by {near.criterion_label}"),
    )
