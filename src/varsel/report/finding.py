"""What the report opens with: the finding in plain words, and the variables that it rests on."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from varsel.model.metrics import weights_of
from varsel.report.methods import explained, listed
from varsel.selection.result import Selection
from varsel.selection.variables import variables_of
from varsel.show.blocks import Facts, Notice, Table
from varsel.show.cells import cell
from varsel.show.page import Page
from varsel.trust.stability import Stability
from varsel.trust.study import Study
from varsel.trust.validation import Validation

_FIRM, _NAMED, _DESCRIBED, _FEW_EVENTS = 0.8, 8, 100, 10


def in_plain_words(
    study: Study, choice: Selection, stability: Stability | None, validation: Validation | None
) -> list[str]:
    """One paragraph each on the choice, on its predictions and on how firm it is."""
    paragraphs = [_choice(study, choice)]
    paragraphs += [_predictions(validation)] if validation and choice.terms else []
    paragraphs += [_firmness(choice, stability)] if stability else []
    return [" ".join(sentences) for sentences in paragraphs]


def _choice(study: Study, choice: Selection) -> Iterator[str]:
    fit, response, count = choice.fit, explained(study), len(study.problem.terms)
    if not choice.terms:
        yield f"None of the {count:,} candidates helps enough to explain {response}."
    else:
        verb = "explains" if len(choice.terms) == 1 else "explain"
        yield (
            f"Of {count:,} candidates, {len(choice.terms):,} best {verb} {response}: "
            f"{listed(choice.terms, 3 * _NAMED)}."
        )
    if choice.optimal:
        yield "No other combination balances fit and simplicity better on these data."
    elif choice.stopped:
        yield "The search ended early, so a better combination may exist."
    # Only a plain number outside any interaction has one direction.
    slopes, parents = fit.coefficients["estimate"], study.problem.terms.parents.values()
    joined = set(study.problem.terms.names_of(term for own in parents for term in own))
    plain = [t for t in choice.terms if t in slopes and t in fit.recipe.columns and t not in joined]
    event = fit.recipe.target.event
    outcome = {
        "binary": f"the chance that {response} is {event}" if event else f"the share {response}",
        "survival": "the risk of the event",
    }.get(fit.family.response, response)
    sign = -1 if fit.family.link == "inverse" else 1
    ways = {"rises": [t for t in plain if sign * slopes[t] > 0]}
    ways["falls"] = [t for t in plain if sign * slopes[t] < 0]
    if moves := [f"{way} with {listed(names, _NAMED)}" for way, names in ways.items() if names]:
        yield f"Other things equal, {outcome} {', and '.join(moves)}."
    if choice.terms:
        yield "These are associations, and need not be causes."


def _predictions(validation: Validation) -> Iterator[str]:
    metrics = validation.metrics
    if not validation.honest_r2 > 0:
        yield "On new cases, expect the model to predict no better than the average does."
    elif "auc" in metrics or "c_index" in metrics:
        share = metrics.get("auc", metrics.get("c_index"))
        yield (
            f"Given two new cases with different outcomes, expect the model to rank them correctly "
            f"{share:.0%} of the time, where guessing achieves 50%."
        )
    elif "accuracy" in metrics:
        yield f"Expect it to name the right class for {metrics['accuracy']:.0%} of new cases."
    else:
        what = "variation" if validation.explained == "R²" else "deviance"
        yield f"On new cases, expect it to explain {validation.honest_r2:.0%} of the {what}."
        if miss := metrics.get("mae"):
            yield f"Its predictions miss by {miss:,.{_decimals(miss)}f} on average."


def _decimals(size: float) -> int:
    """Enough for three digits."""
    return int(max(2 - np.floor(np.log10(size)), 0)) if 0 < size < np.inf else 0


def _firmness(choice: Selection, stability: Stability) -> Iterator[str]:
    yield (
        f"When the analysis was repeated on resampled data, it gave exactly this model "
        f"{stability.frequency:.0%} of the time."
    )
    shares = stability.inclusion
    if firm := [term for term in choice.terms if shares[term] >= _FIRM]:
        yield f"It kept {listed(firm, _NAMED)} at least {_FIRM:.0%} of the time."
    if loose := [f"{term} ({shares[term]:.0%})" for term in choice.terms if term not in firm]:
        yield f"It was less sure of {listed(loose, _NAMED)}."


def described(study: Study, choice: Selection) -> Page:
    """How much information the rows hold, and a line on each variable."""
    problem, design = study.problem.fitted, study.design
    baseline, facts, few = problem.baseline, dict[str, object](), None
    parameters, events = baseline.per_column * baseline.columns, _events(study)
    facts |= {"Rows": problem.n, "Candidate parameters": parameters}
    if events is None:
        facts["Rows per parameter"] = f"{problem.n / max(parameters, 1):,.1f}"
    else:
        total, limiting = events
        each = limiting / max(parameters, 1)
        rarer = " (of the rarer outcome)" * bool(limiting < total)
        label = "Events (the rarest class)" if problem.family.response == "classes" else "Events"
        facts |= {label: round(total), "Events per parameter": f"{each:,.1f}{rarer}"}
        if each < _FEW_EVENTS:
            few = Notice(
                f"There are fewer than {_FEW_EVENTS} events for each candidate parameter, so the "
                "choice and its coefficients are uncertain."
            )
    if design.sample is None:
        return Page(Facts(facts), few)
    table, chosen = variables_of(design, design.recipe), set(choice.fit.recipe.columns)
    names = sorted(table, key=lambda name: name not in chosen)[:_DESCRIBED]
    gaps = {**design.usage.missing, **design.usage.imputed}
    rows = [(name, _summary(table[name]), gaps.get(name, 0), name in chosen) for name in names]
    frame = pd.DataFrame(rows, columns=["variable", "values", "missing", "chosen"])
    caption = "The variables: median (quartiles) and range, or the commonest levels"
    caption += f" ({_DESCRIBED} of {table.shape[1]:,})" * (table.shape[1] > _DESCRIBED)
    return Page(Facts(facts), few, Table(frame, caption))


def _events(study: Study) -> tuple[float, float] | None:
    """The events, and the count that limits what can be estimated."""
    sample, response = study.problem.sample, study.problem.family.response
    if sample is None or response == "number":
        return None
    if response == "survival":
        return (study.problem.fitted.baseline.size,) * 2
    if response != "binary":
        return (
            (float(np.bincount(sample.y.astype(int)).min()),) * 2 if response == "classes" else None
        )
    counts = np.ones(len(sample)) if sample.trials is None else weights_of(sample)
    events = float(counts @ sample.y)
    return events, min(events, counts.sum() - events)


def _summary(column: pd.Series) -> str:
    if isinstance(column.dtype, pd.CategoricalDtype) or column.nunique() <= 2:
        shares = column.value_counts(normalize=True)
        named = (
            f"{level:g}" if isinstance(level, float) else cell(level) for level in shares.index
        )
        parts = [
            f"{level} {share:.0%}" for level, share in zip(named, shares.head(4), strict=False)
        ]
        return ", ".join(parts) + f" and {len(shares) - 4:,} more" * (len(shares) > 4)
    low, first, median, third, high = (
        f"{value:,.0f}" if abs(value) >= 1e4 else f"{value:.4g}"
        for value in column.quantile([0, 0.25, 0.5, 0.75, 1])
    )
    return f"{median} ({first} to {third}), from {low} to {high}"
