"""From a response and the options about it to a target, for each kind of response."""

from dataclasses import replace

import numpy as np
import pandas as pd

from varsel.data import limits
from varsel.data.coding import Grouping, Target
from varsel.data.formula.algebra import Formula, variables_of
from varsel.data.formula.evaluation import categories, learn, learned_values
from varsel.data.formula.functions import FACTORS, learners_of, unwrapped
from varsel.data.formula.syntax import (
    Call,
    Expression,
    Variable,
    as_variable,
    name_of,
    parse,
    source_of,
)
from varsel.data.frames import cell_error, factorize, label, level_order, may_be_text, numbers
from varsel.data.options import Options
from varsel.data.per_row import (
    check_variables,
    groupings_of,
    is_fractional,
    variable_of,
    with_shares,
    with_weights,
)
from varsel.data.usage import listing
from varsel.errors import InputError, unknown

_SURV_ARGUMENTS = ("time", "time2", "event")
_STATUS_CODINGS = (("0", "1"), ("1", "2"), ("false", "true"), ("no", "yes"))
"""The ways to say censored and then event that need no explanation, the first that fits."""


def target_of(formula: Formula, frame: pd.DataFrame, options: Options) -> Target:
    response, kind = formula.response, options.family.response
    check_variables(frame, [response, *variables_of([*formula.strata, *formula.clusters])])
    target = Target(name_of(response), response, lead=options.lead, index=options.index)
    if kind == "survival":
        target = _time_to_event(target, frame, options)
    elif _calls(response, "Surv") or formula.strata:
        raise InputError(
            'Surv() and strata() need `family="cox"`. In other models, `absorb` gives each group '
            "its own intercept, and `strata` names a survey's strata."
        )
    elif _calls(response, "cbind") or options.trials is not None:
        target = _out_of_trials(target, frame, options)
    elif kind in ("ordered", "classes"):
        target = replace(target, classes=_classes(response, frame, options))
    else:
        target = replace(target, event=_event(response, frame, options))
    return with_weights(_with_groups(target, formula, frame, options), frame, options)


def _calls(response: Variable, function: str) -> bool:
    return isinstance(response, Call) and response.function == function


def _with_groups(target: Target, formula: Formula, frame: pd.DataFrame, options: Options) -> Target:
    def crossed(products: list[tuple[Variable, ...]]) -> Grouping | None:
        return Grouping(tuple(variables_of(products))) if products else None

    named = [each.variables for each in groupings_of(options.strata, frame)]
    of_hazard = target.status is not None and options.weight_kind != "sampling"
    clusters = (*map(Grouping, formula.clusters), *groupings_of(options.cluster, frame))
    if len(clusters) > 2:
        raise InputError(f"`cluster` takes one or two columns, not {len(clusters)}.")
    target = replace(
        target,
        strata=crossed(formula.strata + (named if of_hazard else [])),
        survey_strata=crossed([] if of_hazard else named),
        clusters=clusters,
        absorbed=tuple(dict.fromkeys(groupings_of(options.absorb, frame))),
    )
    for call in learners_of(*variables_of(each.variables for each in target.groupings)):
        raise InputError(f"Rows cannot be grouped by {call.source}. Compute it as a column first.")
    return target


def _out_of_trials(target: Target, frame: pd.DataFrame, options: Options) -> Target:
    response, trials = target.variable, variable_of(options.trials, frame)
    if options.event is not None:
        raise InputError("A count of successes out of trials has no `event`.")
    if isinstance(response, Call) and response.function == "cbind":
        if len(response.arguments) != 2 or not options.family.binary or trials is not None:
            raise InputError(
                f"{response.source} is read as cbind(successes, failures), which needs "
                '`family="binomial"` and no `trials`.'
            )
        successes, failures = map(as_variable, response.arguments)
        trials = parse(f"{source_of(successes)} + ({source_of(failures)})")
        return replace(target, variable=successes, trials=trials)
    y = learned_values(response, frame)
    if trials is None or not (fractional := is_fractional(y)).any():
        return replace(target, trials=trials)
    if (y > 1).any():
        raise cell_error(
            pd.Series(y, frame.index, name=target.name),
            fractional,
            "but with `trials` the response is a whole count, or else a share from 0 to 1 in "
            "every row. Divide percentages by 100.",
        )
    return with_shares(target, trials)


def _event(variable: Variable, frame: pd.DataFrame, options: Options) -> str | None:
    """The level that counts as a success, or None for a response that is a number."""
    name, inner = name_of(variable), unwrapped(variable)
    is_text = inner != variable or (isinstance(inner, str) and may_be_text(frame[inner]))
    if not is_text and not options.family.binary:
        return None
    column, levels = _levels(variable, frame)
    many = 'use `family="multinomial"` or `family="ordinal"`'
    if levels and not options.family.binary:
        advice = 'use `family="binomial"`' if len(levels) == 2 else many
        raise InputError(f"The response {name!r} is not a number ({listing(levels)}): {advice}.")
    if options.event is not None:
        return _named_event(name, levels, options)
    is_number = not is_text and levels not in (["0", "1"], ["False", "True"])
    if is_number and (len(levels) != 2 or not options.family.outside(numbers(column))[0].any()):
        return None
    if len(levels) > 2:
        raise InputError(
            f"The response {name!r} has {len(levels):,} levels ({listing(levels)}), not two. "
            f"Correct them, name one as the `event` to set it against all the others, or {many}."
        )
    return levels[-1] if levels else None


def _named_event(name: str, levels: list[str], options: Options) -> str:
    if label(options.event) not in levels:
        raise unknown(f"level of {name!r}:", label(options.event), levels)
    return label(options.event)


def _levels(variable: Variable, frame: pd.DataFrame) -> tuple[pd.Series, list[str]]:
    column = categories(variable, frame, learn(learners_of(variable), frame))
    return column, ordered_levels(set(factorize(column)[1]), declared_levels(column.dtype))


def _outside(column: pd.Series, allowed: tuple[str, ...]) -> np.ndarray:
    codes, labels = factorize(column)
    return np.array([each not in allowed for each in labels] + [False])[codes]


def _classes(variable: Variable, frame: pd.DataFrame, options: Options) -> tuple[str, ...]:
    column, levels = _levels(variable, frame)
    advice = "Merge them into fewer, or explain the response as a number."
    limits.check(len(levels), limits.MAX_CLASSES, f"classes in {name_of(variable)!r}", advice)
    if order := tuple(x if x in levels else x.strip().removesuffix(".0") for x in options.order):
        if (absent := _outside(column, order)).any():
            raise cell_error(column, absent, "which is not in `order`. List every class there.")
        return tuple(each for each in dict.fromkeys(order) if each in levels)
    # An unordered categorical that is in alphabetical order was most likely sorted by pandas.
    is_declared = bool(declared_levels(column.dtype)) and (
        column.cat.ordered or levels not in (sorted(levels), sorted(levels, key=level_order))
    )
    is_numeric = not may_be_text(column) or np.isfinite([level_order(x)[0] for x in levels]).all()
    if options.family.response == "ordered" and not (is_declared or is_numeric):
        raise InputError(
            f"The classes of {name_of(variable)!r} ({listing(levels)}) have no stated order. "
            "List them in `order`, from the lowest to the highest."
        )
    return tuple(levels)


def _time_to_event(target: Target, frame: pd.DataFrame, options: Options) -> Target:
    response = target.variable
    start, status = variable_of(options.entry, frame), variable_of(options.status, frame)
    if isinstance(response, Call) and response.function == "Surv":
        if start or status:
            raise InputError(f"{response.source} says it all. Leave out `status` and `entry`.")
        start, time, status = _parts_of_surv(response)
    elif status:
        time = response
        name = f"Surv({', '.join(map(name_of, filter(None, [start, time, status])))})"
        target = replace(target, name=name)
    elif options.time is None and len(_levels(response, frame)[1]) <= 2:
        time = status = response  # Cases and controls, as in conditional logistic regression.
    else:
        raise InputError(
            f"A Cox model needs to know which times are events. Write Surv({target.name}, status) "
            "in the formula, or give `status`."
        )
    event = _status_event(status, frame, options)
    return replace(target, variable=time, status=status, start=start, event=event)


def _parts_of_surv(call: Call) -> tuple[Variable | None, Variable, Variable]:
    """The start, time and status, with R's names for the arguments."""
    named, unnamed = dict(call.options), list(call.arguments)
    parts: list[Expression] = []
    for name in _SURV_ARGUMENTS:
        if name in named or unnamed:
            parts.append(named.pop(name) if name in named else unnamed.pop(0))
    match parts:
        case _ if named or unnamed:
            pass
        case [time]:
            time = as_variable(time)
            return None, time, parse(f"{source_of(time)} == {source_of(time)}")
        case [float(), status]:
            return None, as_variable(status), as_variable(status)
        case [time, status]:
            return None, as_variable(time), as_variable(status)
        case [start, stop, status]:
            return as_variable(start), as_variable(stop), as_variable(status)
    raise InputError(
        f"Cannot read {call.source}. Write Surv(time, status) or Surv(start, stop, status); "
        "left and interval censoring are not supported."
    )


def _status_event(status: Variable, frame: pd.DataFrame, options: Options) -> str | None:
    """The level that is the event, or None for an expression that is true or false."""
    column, levels = _levels(status, frame)
    if options.event is not None:
        return _named_event(name_of(status), levels, options)
    if isinstance(status, Call) and status.function not in FACTORS and {"0", "1"} >= set(levels):
        return None
    spelt = {level.casefold(): level for level in levels}
    for censored, event in _STATUS_CODINGS:
        if spelt.keys() <= {censored, event} and len(spelt) == len(levels):
            return spelt.get(event, event)
    example = levels[-1] if levels[-1].isdigit() else repr(levels[-1])
    raise cell_error(
        column,
        _outside(column, ("1", "2") if "0" not in levels else ("0", "1")),
        f"and its values ({listing(levels)}) do not say which is the event. Name that in `event`, "
        f"or write the status as an expression such as {name_of(status)} == {example}.",
    )


def declared_levels(dtype: object) -> tuple[str, ...]:
    return tuple(map(label, dtype.categories)) if isinstance(dtype, pd.CategoricalDtype) else ()


def ordered_levels(seen: set[str] | frozenset[str], declared: tuple[str, ...]) -> list[str]:
    """The levels that were seen: the declared ones in their order, then the rest sorted."""
    first = [level for level in dict.fromkeys(declared) if level in seen]
    return first + sorted(seen.difference(first), key=level_order)
