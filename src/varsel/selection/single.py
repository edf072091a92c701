"""One model of the user's own, reported as fully as a search's choice."""

from dataclasses import dataclass
from typing import Any

from varsel.data.design import Design
from varsel.model.fit import Fit
from varsel.selection.result import forecast_of
from varsel.selection.screen import forecast_table
from varsel.show.blocks import Notice, Sentence
from varsel.show.page import Displayed, Page


@dataclass(frozen=True, repr=False)
class Single(Displayed):
    fit: Fit
    design: Design

    @property
    def notes(self) -> list[str]:
        return self.design.usage.warnings()

    def page(self) -> Page:
        return Page(
            self.fit.page(),
            forecast_table(forecast_of(self.fit, self.design.last_row)),
            map(Notice, self.notes),
            map(Sentence, self.design.usage.sentences()),
        )

    def to_dict(self) -> dict[str, Any]:
        terms = self.fit.terms
        return self.fit.to_dict() | {
            "optimal": False,
            "notes": self.notes,
            "data_used": self.design.usage.sentences(),
            "table": [{"size": len(terms), "terms": terms, **self.fit.criteria}],
            "forecast": forecast_of(self.fit, self.design.last_row),
        }
