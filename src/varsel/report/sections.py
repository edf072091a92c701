"""What the report says: each analysis in turn, within a share of the time."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, TypeVar

from varsel.checks import whole
from varsel.comparison import Comparison
from varsel.errors import InputError
from varsel.output import PathLike, check_target
from varsel.report.collinearity import collinearity
from varsel.report.document import Report, Section, document
from varsel.report.methods import paragraph
from varsel.search.catalog import options_of
from varsel.selection.result import Selection
from varsel.selection.screen import figures as usual_figures
from varsel.show.blocks import Facts, Heading, Notice, Sentence, Table
from varsel.show.page import Page
from varsel.trust.averaging import gives_weights
from varsel.trust.repeats import Runner
from varsel.trust.study import Finding

if TYPE_CHECKING:
    from varsel.space import ModelSpace

Result = TypeVar("Result")

_NEAR_BEST = 10


def report(
    space: ModelSpace,
    path: PathLike | None = None,
    search: str | Selection = "best",
    criterion: str | float | None = None,
    *,
    repeats: int = 1000,
    folds: int = 10,
    group_by: Any = None,
    seed: int = 0,
    threads: int | None = None,
    executor: Executor | None = None,
    time_limit: float | None = 60,
    **options: Any,
) -> Report:
    """Select, check the choice in every way, and write it all to `path` if one is given.

    `time_limit` is shared by the exact searches and the resampling. The other options are those
    of `ModelSpace.stability`, of `ModelSpace.validate` and of the search.
    """
    # A mistake in an option is refused here, and not written into a section.
    Runner(threads=threads, time_limit=time_limit)
    repeats, folds, seed = (
        whole("repeats", repeats, 1),
        whole("folds", folds, 2),
        whole("seed", seed, 0),
    )
    if group_by is not None:
        space.group_codes(group_by)
    if path is not None:
        check_target(path)

    def within(share: float) -> dict[str, Any]:
        return {"threads": threads, "time_limit": time_limit and share * time_limit}

    choice = search
    if isinstance(choice, str):
        own: dict[str, Any] = {
            k: v for k, v in (within(0.2) | {"seed": seed}).items() if k in options_of(choice)
        }
        choice = space.select(choice, criterion, **own, **options)
    elif criterion is not None or options or choice.problem.triangle is not space.problem.triangle:
        raise InputError("A Selection must be of this space, and brings its own options.")
    by: Any = choice.outcome.criterion
    rows: dict[str, Any] = {"group_by": group_by, "seed": seed}
    exact = _exact_options(choice) | within(0.1)
    resampled: dict[str, Any] = rows | {"executor": executor}

    draft = _Draft()
    draft.add("Data", lambda: space)
    draft.add("Collinearity", lambda: collinearity(space))
    draft.add("The choice", lambda: choice, _own_figures, _with_its_title)
    draft.add(
        "Near-best models",
        lambda: space.best(by, top=_NEAR_BEST, **exact),
        lambda near: [near.plot("map")],
        _near_best,
    )
    draft.add(
        "Searches side by side",
        lambda: space.compare(max_size=exact["max_size"], **within(0.05)),
        page=_side_by_side,
    )
    stability = draft.add(
        "Stability",
        lambda: space.stability(choice, repeats=repeats, **resampled, **within(0.35)),
        lambda result: [result.plot()],
    )
    validation = draft.add(
        "Honest error", lambda: space.validate(choice, folds=folds, **resampled, **within(0.15))
    )
    inference = draft.add("Inference", lambda: space.infer(choice, **rows, **within(0.1)))
    weighting = by if by and gives_weights(by) else None
    draft.add(
        "Model averaging", lambda: space.average("best", weighting, firth=choice.firth, **exact)
    )
    methods = paragraph(space, choice, stability, validation, inference)
    draft.sections.append(Section("Methods", Page(Sentence(methods))))

    facts = {"Chosen": choice.terms, "Search": choice.method, "Proved best": choice.optimal}
    if validation:
        facts |= {"Apparent R²": validation.apparent_r2, "Honest R²": validation.honest_r2}
    if stability:
        facts["Same model"] = f"in {stability.frequency:.1%} of {stability.tally.used:,} resamples"
    summary = Page(Facts(facts), draft.notices())
    title = f"Which variables explain {space.design.response}?"
    result = Report(document(title, summary, draft.sections), summary, methods)
    if path is not None:
        result.save(path)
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
        figures: Callable[[Result], Iterable[Any]] = lambda result: (),
        page: Callable[[Result], Page] | None = None,
    ) -> Result | None:
        try:
            result = analyse()
        except InputError as refusal:
            self.sections.append(Section(title, Page(Notice(f"Left out. {refusal}"))))
            return None
        blocks = (page or _page_of)(result)
        self.sections.append(Section(title, blocks, list(figures(result)) if self.draws else ()))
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


def _exact_options(choice: Selection) -> dict[str, Any]:
    """The constraints of the choice's search, for another exact search."""
    others = {"criterion", "by_size", "top", "within"}
    names = [name for name in options_of("best") if name not in others]
    return {name: getattr(choice.search, name) for name in names if hasattr(choice.search, name)}


def _page_of(result: Any) -> Page:
    """What the result shows by itself, less what the report has said already."""
    if isinstance(result, Finding):
        result = Page(map(Notice, result.notes), result.body())
    page = result if isinstance(result, Page) else result.page()
    return Page(block for block in page if not isinstance(block, Heading))


def _with_its_title(choice: Selection) -> Page:
    return Page(Sentence(f"{b.text}.") if isinstance(b, Heading) else b for b in choice.page())


def _own_figures(choice: Selection) -> list[Any]:
    kinds = {
        "criterion": True,
        "path": not choice.steps.empty,
        "coefficients": choice.terms,
        "residuals": choice.fit.training,
    }
    return [choice.plot(kind) for kind, possible in kinds.items() if possible]


def _side_by_side(comparison: Comparison) -> Page:
    proved = comparison.table.groupby("criterion")["optimal"].any().all()
    unproved = Notice("An exact search stopped early, so a shortfall may be understated.")
    return Page(None if proved else unproved, _page_of(comparison))


def _near_best(near: Selection) -> Page:
    table = near.table
    shown = table[["size"]].join(usual_figures(table, near.criterion)).assign(terms=table["terms"])
    unproved = f"The search stopped early ({near.stopped}), so better models may exist."
    return Page(
        None if near.optimal else Notice(unproved),
        Table(shown, f"The best models by {near.criterion_label}"),
    )
