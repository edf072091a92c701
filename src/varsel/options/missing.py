"""How missing cells are imputed."""

from dataclasses import dataclass

from varsel.options import Record, option
from varsel.options.values import COLUMN, whole


@dataclass(frozen=True, kw_only=True, eq=False)
class ImputationOptions(Record):
    title = "Missing cells"

    imputations: int | None = option(
        None, whole(2), "How many imputations to make. By default 20 to 100, as the gaps need."
    )
    seed: int = option(0, whole(), "The seed of the random numbers.")
    imputation_column: str | None = option(
        None,
        COLUMN,
        "In a long table of your own imputations, the column that numbers them. The names that "
        "mice, Stata, SPSS and SAS give it are recognised.",
    )
