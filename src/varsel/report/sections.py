"""What the report says: each analysis in turn, within a share of the time."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from typing import Any, TypeVar

from varsel.comparison import Comparison, compare_searches
from varsel.criteria import LABELS
from varsel.errors import InputError
from varsel.missing.gaps import Gaps
from varsel.options.trust import InferOptions, ReportOptions, ValidateOptions
from varsel.report.collinearity import collinearity
from varsel.report.document import Report, Section, document
from varsel.report.finding import described, in_plain_words
from varsel.report.methods import explained, paragraph
from varsel.search.catalog import make_search
from varsel.search.outcome import Outcome, Search
from varsel.selection.result import Selection
from varsel.selection.screen import figures as usual_figures
from varsel.show.blocks import Block, Heading, Notice, Sentence, Table
from varsel.show.page import Page
from varsel.trust.averaging import average
from varsel.trust.inference import infer
from varsel.trust.repeats import Runner
from varsel.trust.stability import stability
from varsel.trust.study import Finding, Study
from varsel.trust.validation import validate

Result = TypeVar("Result")

_NEAR_BEST, _AVERAGED = 10, 1000
_SENTENCE = re.compile(r"(?<=\.) (?=[A-Z`])")
_OPTION = re.compile(r"`[a-z][a-z0-9_]*(?:=[^`]+)?`|\bJSON\b")
_POINTER = re.compile(r"; (?:see )?`[a-z_]+`[^.(]*?(?=\.| \(|$)")


def report(study: Study, runner: Runner, options: ReportOptions) -> Report:
    """Select, and check the choice in every way, giving each check a share of the runner's time."""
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
    draft.add(
        "The data", lambda: Page(map(Sentence, design.usage.sentences()), described(study, choice))
    )
    if design.usage.imputed and not design.usage.supplied:
        gaps = partial(Gaps.of, design, problem)
        draft.add("Missing cells", gaps, lambda found: Page(Table(found.table)), _gap_figures)
    draft.add("The model", lambda: choice, _model, _own_figures)
    validating = ValidateOptions(folds=options.folds)
    honest = draft.add(
        "Prediction",
        lambda: _finished(validate(study, within(0.15), validating)),
        _finding,
        lambda result: _possible(result.plot, ["calibration", "roc"]),
    )
    stable = draft.add(
        "Stability",
        lambda: _finished(stability(study, within(0.35), options.repeats)),
        partial(_finding, without="How often each term" if draft.draws else None),
        lambda result: [result.plot()],
    )
    inferring = replace(study, search=limited(study.search, 0.1)), InferOptions()
    inference = draft.add("Inference", lambda: infer(*inferring), _finding)
    draft.add(
        "Near-best models",
        lambda: selected(exact.adjusted(top=_NEAR_BEST)),
        _near_best,
        lambda near: [near.plot("map")],
    )
    averaged = replace(study, search=weighting, outcome=None)
    draft.add(
        "Model averaging",
        lambda: average(averaged, _AVERAGED, within(0.1).time_limit),
        partial(_finding, without="The best models"),
    )
    draft.add("Other searches", lambda: compare_searches(problem, design, **shared), _side_by_side)
    draft.add("Collinearity", lambda: collinearity(study))
    methods = paragraph(study, choice, stable, honest, inference)
    draft.add("Methods", lambda: Sentence(methods))

    words = in_plain_words(study, choice, stable, honest)
    summary = Page(map(Sentence, words), draft.notices())
    title = f"Which variables explain {explained(study)}?"
    return Report(document(title, summary, draft.sections), summary, methods)


def _finished(result: Any) -> Any:
    """Resampling keeps what it has on Ctrl-C, but the report must then stop."""
    if result.tally.stopped == "interrupt":
        raise KeyboardInterrupt
    return result


class _Draft:
    """The sections so far. Nothing is said twice, and the notices are kept for the opening."""

    def __init__(self) -> None:
        self.sections: list[Section] = []
        self.draws = find_spec("matplotlib") is not None
        self._notices: list[Notice] = []
        self._said: set[str] = set()

    def add(
        self,
        title: str,
        analyse: Callable[[], Result],
        page: Callable[[Any], Page] = Page,
        figures: Callable[[Result], Iterable[Any]] = lambda result: (),
    ) -> Result | None:
        """An analysis that this data does not allow leaves its reason."""
        try:
            result = analyse()
        except InputError as refusal:
            reason = f"Left out. {_for_readers(str(refusal))}".strip()
            self.sections.append(Section(title, Page(Sentence(reason))))
            return None
        blocks = [self._edited(title, block) for block in page(result)]
        drawn = list(figures(result)) if self.draws else []
        self.sections.append(Section(title, Page(blocks), drawn))
        return result

    def notices(self) -> list[Notice]:
        plots = Notice("Plots: they need matplotlib, which the 'plot' extra installs.")
        return self._notices + [plots] * (not self.draws)

    def _edited(self, title: str, block: Block) -> Block | None:
        if isinstance(block, Table):
            return Table(block.frame.rename(columns=_heading), _for_readers(block.caption))
        if not isinstance(block, Sentence | Notice):
            return block
        new = [s for s in _SENTENCE.split(_for_readers(block.text)) if s and s not in self._said]
        self._said.update(new)
        if new and isinstance(block, Notice):
            self._notices.append(Notice(f"{title}: {' '.join(new)}"))
        return Sentence(" ".join(new)) if new and isinstance(block, Sentence) else None


def _heading(column: str) -> str:
    return LABELS.get(column) or column.replace("_r2", " R²").replace("_", " ")


def _for_readers(text: str) -> str:
    """The text without its advice on options, which is for whoever runs the analysis."""
    sentences = _SENTENCE.split(_POINTER.sub("", text))
    return " ".join(sentence for sentence in sentences if not _OPTION.search(sentence))


def _finding(result: Finding, without: str | None = None) -> Page:
    """What a check shows by itself, less the table of this caption, which is shown elsewhere."""

    def shown(block: Block) -> bool:
        return not (without and isinstance(block, Table) and block.caption.startswith(without))

    blocks = [block for block in _headless(result.body()) if shown(block)]
    return Page(map(Notice, result.notes), blocks)


def _headless(page: Page) -> Page:
    return Page(block for block in page if not isinstance(block, Heading))


def _model(choice: Selection) -> Page:
    fit = choice.fit
    whole = len(fit.estimate.slopes) > len(fit.terms)
    return Page(
        (Sentence(f"{b.text}.") if isinstance(b, Heading) else b for b in choice.page()),
        Table(fit.anova(), "One test for each term, which ignores the selection")
        if whole
        else None,
    )


def _own_figures(choice: Selection) -> list[Any]:
    search = "penalty" if "alpha" in choice.table else "criterion" if choice.steps.empty else "path"
    slopes = ["effects", "forest" if choice.fit.family.ratio else "coefficients"] * bool(
        choice.terms
    )
    return _possible(choice.plot, [*slopes, "survival", "residuals", search])


def _gap_figures(gaps: Gaps) -> list[Any]:
    return _possible(gaps.plot, ["pattern", "values"])


def _possible(plot: Callable[[str], Any], kinds: list[str]) -> list[Any]:
    """Those of these figures that this kind of model has."""
    figures = []
    for kind in kinds:
        with suppress(InputError):
            figures.append(plot(kind))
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
