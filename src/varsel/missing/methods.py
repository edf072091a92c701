"""What was done about missing cells, in words for a paper."""

from collections.abc import Iterator

from varsel.data.usage import Usage
from varsel.missing.problem import Expected
from varsel.model.problem import Problem


def imputation_sentences(problem: Problem, usage: Usage, predictive: bool) -> Iterator[str]:
    """A `predictive` search is one by a penalised path or a held-out error."""
    if not usage.imputations:
        return
    if usage.supplied:
        yield f"The data were {usage.imputations} multiple imputations."
    else:
        yield (
            f"Missing values ({sum(usage.imputed.values()):,} cells in {len(usage.imputed):,} of "
            f"the variables) were assumed missing at random, and were imputed {usage.imputations} "
            "times by chained equations with predictive mean matching, with the response among "
            "the predictors."
        )
    basis = "by Wald statistics from the full model's pooled estimates and total covariance"
    if predictive or isinstance(problem, Expected):
        basis = "with each missing value at its expectation given the other candidates"
    yield (
        f"Models were compared {basis}, and the selected one was pooled by Rubin's rules, with the "
        "degrees of freedom of Barnard and Rubin (1999)."
    )
