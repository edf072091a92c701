"""What a fit says: its page, the parts of it that a selection's page reuses, and its JSON."""

from typing import Any

import numpy as np

from varsel.criteria import LABELS
from varsel.data.formula.syntax import name_of
from varsel.model.regression import Regression
from varsel.show.blocks import Facts, Heading, Notice, Sentence, Table
from varsel.show.cells import cell
from varsel.show.page import Page

_HEADLINE = (
    "r2",
    "adj_r2",
    "within_r2",
    "overall_r2",
    "deviance",
    "mcfadden",
    "c_index",
    "aic",
    "bic",
)
_STATISTICS = {
    "pearson": "Pearson χ²",
    "tjur": "Tjur's R²",
    "theta": "θ",
    "within_r2": "within R²",
    "overall_r2": "overall R²",
    "c_index": "C index",
}


def page(fit: Regression) -> Page:
    defined = {_label(name): value for name, value in fit.criteria.items() if not np.isnan(value)}
    return Page(
        Heading(f"Model for {fit.recipe.response}"),
        cautions(fit),
        Facts({"Terms": fit.terms, "Rows": fit.n} | setting(fit)),
        coefficient_table(fit, full=True),
        remarks(fit),
        Facts(defined),
    )


def setting(fit: Regression) -> dict[str, object]:
    """Whatever sets the model apart from ordinary least squares."""
    weights, convention = fit.recipe.target.weights, fit.baseline.convention
    facts = {
        "Family": None if fit.family.gaussian else fit.family.label,
        "Events": round(fit.baseline.size) if fit.family.response == "survival" else None,
        "Weighted by": None if weights is None else name_of(weights),
        "Convention": None if convention == "statsmodels" else convention,
    }
    return {name: value for name, value in facts.items() if value}


def cautions(fit: Regression) -> Page:
    """What must be read before the coefficients."""
    troubles = [fit.estimate.trouble] if fit.estimate.trouble else []
    if fit.residual_df == 0 and fit.estimate.has_errors:
        troubles.append("There are as many coefficients as rows, so nothing can be tested.")
    elif fit.baseline.gaussian and fit.criteria["r2"] == 1:
        troubles.append("The fit is perfect, so its tests and likelihood reflect only rounding.")
    return Page(map(Notice, troubles))


def coefficient_table(fit: Regression, caption: str = "", full: bool = False) -> Table:
    """The columns that fit on a screen. The `full` table has each term's VIF on its first row."""
    table = fit.coefficients
    if not fit.estimate.has_errors:
        return Table(table[["estimate"]], caption)
    if fit.family.ratio:
        table = table.drop(columns=["lower", "upper"])
        table = table.rename(columns={"ratio_lower": "lower", "ratio_upper": "upper"})
    table = table.rename(columns={"lower": "2.5%", "upper": "97.5%"})
    if full and len(fit.terms) > 1:
        owners = np.append(fit.layout.owner, -1)[fit.shown_columns]
        first = np.diff(owners, prepend=-1) > 0
        table = table.assign(VIF=np.where(first, fit.vif.to_numpy()[owners], np.nan))
    return Table(table, caption)


def remarks(fit: Regression) -> Page:
    """What follows the coefficients: redundant columns, the overall test, the family's notes."""
    lines = [_redundancy(name, parts) for name, parts in fit.redundant.items()]
    if not fit.estimate.has_errors:
        return Page(map(Sentence, fit.estimate.notes))
    if f := fit.f_test:
        df = f"{f.df:,} and {round(f.residual_df, 1):,}"
        lines.append(f"F = {cell(f.statistic)} on {df} degrees of freedom, {_p(f.p)}.")
    if lr := fit.lr_test:
        df = f"{lr.df:,} degree{'s' * (lr.df != 1)} of freedom"
        by_wald = fit.estimate.robust_root is not None or fit.baseline.basis
        kind = "Wald's" if by_wald else "Likelihood-ratio"
        lines.append(f"{kind} χ² = {cell(lr.statistic)} on {df}, {_p(lr.p)}.")
    return Page(map(Sentence, [*lines, *fit.estimate.notes]))


def headline(fit: Regression) -> Sentence:
    """The few criteria that most readers look for."""
    shown = [name for name in _HEADLINE if name in fit.criteria]
    if not fit.estimate.has_errors:  # the others count its coefficients as free
        shown = [name for name in shown if name in ("r2", "deviance", "c_index")]
    if "within_r2" in shown:
        shown = [name for name in shown if name not in ("r2", "adj_r2")]
    return Sentence(", ".join(f"{_label(name)} {cell(fit.criteria[name])}" for name in shown))


def parts(fit: Regression) -> dict[str, Any]:
    test = fit.f_test or fit.lr_test
    return {
        "response": fit.recipe.response,
        "family": fit.family.name,
        "link": fit.family.link,
        "convention": fit.baseline.convention,
        "formula": fit.formula,
        "terms": fit.terms,
        "n": fit.n,
        "residual_df": fit.residual_df,
        "criteria": fit.criteria,
        "coefficients": fit.coefficients,
        "standardised": fit.standardised,
        "vif": fit.vif,
        "f_test" if fit.estimate.df < np.inf else "lr_test": test and test._asdict(),
        "redundant": fit.redundant,
        "trouble": fit.estimate.trouble,
        "fit_notes": fit.estimate.notes,
    }


def _redundancy(name: str, parts: list[str]) -> str:
    reason = f"is determined by {', '.join(parts)}" if parts else "is constant"
    return f"{name} {reason}, so it has no coefficient."


def _label(name: str) -> str:
    return LABELS.get(name) or _STATISTICS.get(name, name)


def _p(p: float) -> str:
    return f"p = {p:.2g}" if p >= 1e-300 else "p < 1e-300"
