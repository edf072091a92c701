"""What was done, as a paragraph for a paper."""

from collections.abc import Iterator, Sequence
from importlib.metadata import version

from varsel.data.coding import Grouping, Target
from varsel.data.formula.syntax import columns_of
from varsel.missing.methods import imputation_sentences
from varsel.selection.result import Selection
from varsel.trust.inference import Inference
from varsel.trust.stability import Stability
from varsel.trust.study import Study
from varsel.trust.validation import Validation

_INTERVALS = {
    "posi": "simultaneous post-selection (PoSI) intervals (Berk et al., 2013)",
    "scheffe": "Scheffé's simultaneous intervals",
    "randomised": "randomisation (Rasines and Young, 2023)",
    "split": "sample splitting, with the selection repeated on one part of the observations",
}


def paragraph(
    study: Study,
    choice: Selection,
    stability: Stability | None,
    validation: Validation | None,
    inference: Inference | None,
) -> str:
    sentences = list(_selection(study, choice))
    if stability:
        sentences.append(
            f"To assess stability, the whole selection was repeated on {stability.tally.used:,} "
            f"{stability.resampling} (Heinze, Wallisch and Dunkler, 2018), and gave the same model "
            f"in {stability.frequency:.1%} of them."
        )
    if validation:
        sentences.append(
            f"By {validation.scheme}, with the whole selection repeated each time, "
            f"{validation.explained} was {validation.honest_r2:.3f}, against an apparent "
            f"{validation.apparent_r2:.3f}."
        )
    tallies = [part.tally for part in (stability, validation) if part]
    if unproved := sum(tally.unproved for tally in tallies):
        sentences.append(f"Of these repeated searches, {unproved:,} ended before a proof.")
    if failed := sum(tally.failed for tally in tallies):
        sentences.append(f"Another {failed:,} failed and were left out.")
    if inference:
        sentences.append(
            f"Ordinary p-values ignore the selection, so {inference.level:.0%} intervals that "
            f"allow for it were obtained by {_INTERVALS[inference.kind]}."
        )
    return " ".join([*sentences, f"The software was varsel {version('varsel')}."])


def _selection(study: Study, choice: Selection) -> Iterator[str]:
    problem, read = study.problem, study.design.usage.rows_read
    of_all = f" of the {read:,}" * (read > problem.n)
    yield (
        f"We modelled {explained(study)} by {problem.family.description}, "
        f"using {problem.n:,}{of_all} observations "
        f"and {len(problem.terms):,} candidate terms."
    )
    predictive = choice.shrunken is not None or choice.criterion in ("cv", "holdout", "press")
    yield from imputation_sentences(problem, study.design.usage, predictive)
    if lead := study.design.recipe.lead:
        yield f"The candidates were observed {lead} period{'s' * (lead > 1)} before the response."
    yield from _structure(study.design.recipe.target)
    if problem.errors_sentence:
        yield problem.errors_sentence
    if problem.sample and problem.sample.offset is not None:
        yield "Every model had the same offset."
    if problem.forced:
        yield f"Every model included {listed(problem.terms.names_of(problem.forced))}."
    label = choice.criterion_label
    by = f", by {label}" if label and label not in choice.method else ""
    method = choice.method.replace("best subset", "a branch-and-bound search for the best subset")
    yield f"Terms were selected using {method}{by}."
    if choice.optimal:
        yield "The search proved its choice optimal among the models that it was allowed."
    elif choice.stopped:
        yield f"The search stopped early ({choice.stopped}), so its choice is not proved optimal."
    yield f"The selected model contained {listed(choice.terms) or 'none of the candidates'}."


def _structure(target: Target) -> Iterator[str]:
    """How the rows were weighted and grouped."""

    def names(*groupings: Grouping) -> str:
        return listed(columns_of(*(each for group in groupings for each in group.variables)))

    if target.weights is not None:
        yield f"The observations had {target.weight_kind} weights."
    if strata := target.strata or target.survey_strata:
        yield f"They were stratified by {names(strata)}."
    if target.clusters:
        yield f"They were clustered by {names(*target.clusters)}."
    if target.absorbed:
        yield f"Every model had fixed effects for {names(*target.absorbed)}."


def explained(study: Study) -> str:
    """The response, for a reader who knows no formulas."""
    target = study.design.recipe.target
    if target.status is None or target.status == target.variable:
        return target.name
    return f"the time to the event ({listed(columns_of(target.variable, target.status))})"


def listed(names: Sequence[str], most: int | None = None) -> str:
    if most and len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
