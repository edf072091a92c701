"""What the options of a stepwise search imply, and which of them go together."""

from dataclasses import dataclass
from functools import cached_property

from varsel.checks import is_word
from varsel.errors import InputError, unknown
from varsel.options.paths import StepwiseOptions
from varsel.search.stepwise.rules import Thresholds
from varsel.search.validation import Choice, check_one_se

METHODS = {
    "forward": "forward selection",
    "backward": "backward elimination",
    "both": "stepwise selection",
}
_STATISTICS = {"p": "p", "f": "F", "t": "|t|"}


@dataclass(frozen=True, kw_only=True)
class StepwiseSettings(StepwiseOptions):
    direction: str = "both"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.direction not in METHODS:
            raise unknown("direction", self.direction, METHODS)
        self._check_stopping()
        self._check_choosing()

    @property
    def adds(self) -> bool:
        return self.direction != "backward"

    @property
    def drops(self) -> bool:
        return self.direction != "forward"

    @cached_property
    def ranks_by_test(self) -> bool:
        if self.criterion is None:
            return self.thresholds is not None or self.test != "lr"
        return is_word(self.criterion, "p")

    @cached_property
    def whole_path(self) -> bool:
        if self.stop is not None:
            return is_word(self.stop, "never")
        named = not is_word(self.choose or "last", "last")
        chooses = named or self.plateau is not None or bool(self.one_se)
        return chooses and not (self.thresholds or self.has_goal) and self.direction != "both"

    @property
    def has_goal(self) -> bool:
        return self.r2_target is not None or self.p_overall is not None

    @property
    def stopping(self) -> Choice:
        """The criterion that a move must improve, or "p" for a test, or "never"."""
        if self.thresholds:
            return "p"
        if self.stop is not None:
            return self.stop
        if self.whole_path or self.has_goal:
            return "never"
        return "p" if self.ranks_by_test else self.criterion

    @property
    def stops_by_test(self) -> bool:
        return is_word(self.stopping, "p")

    @property
    def choosing(self) -> Choice:
        """The criterion that picks a model on the path, or "last"."""
        if self.one_se or self.plateau is not None:
            return "cv" if self.one_se else "adj_r2"
        if self.choose is not None or not self.whole_path:
            return "last" if self.choose is None else self.choose
        return None if self.ranks_by_test else self.criterion

    @cached_property
    def thresholds(self) -> Thresholds | None:
        """The user's thresholds. One that is missing follows from the other."""
        pairs = {k: (getattr(self, f"{k}_enter"), getattr(self, f"{k}_remove")) for k in "pft"}
        given = [kind for kind, pair in pairs.items() if pair != (None, None)]
        if not given:
            return None
        if len(given) > 1:
            raise InputError("Give thresholds on only one of p, F and t.")
        kind = given[0]
        enter, remove = pairs[kind]
        for name, value, used in ("enter", enter, self.adds), ("remove", remove, self.drops):
            if value is not None and not used:
                raise InputError(
                    f"`{kind}_{name}` has no use in {METHODS[self.direction]}. "
                    "Leave it out, or use stepwise selection."
                )
            if kind == "p" and value == 0:
                raise InputError(f"`p_{name}` must be above 0.")
        usual = Thresholds()
        if enter is None:
            enter = min(usual.enter, remove) if kind == "p" else remove
        if remove is None:
            remove = max(usual.remove, enter) if kind == "p" else enter
        if enter > remove if kind == "p" else enter < remove:
            raise InputError(
                f"`{kind}_enter` ({enter:g}) must not be {'above' if kind == 'p' else 'below'} "
                f"`{kind}_remove` ({remove:g}), or a term could enter and leave for ever."
            )
        return Thresholds(_STATISTICS[kind], enter, remove)

    def _check_stopping(self) -> None:
        if self.r2_target is not None and self.direction != "forward":
            raise InputError("`r2_target` belongs to forward selection.")
        if self.p_overall is not None and self.direction != "backward":
            raise InputError("`p_overall` belongs to backward elimination.")
        if self.thresholds and self.stop is not None:
            raise InputError("`stop` and a threshold are two rules for stopping. Give one of them.")
        if self.whole_path and self.direction == "both":
            raise InputError(
                "Stepwise selection needs a rule to stop. To walk a whole path, "
                "use forward selection or backward elimination."
            )
        if self.test != "lr" and not self.ranks_by_test:
            raise InputError("`test` goes with `p_enter` and `p_remove`, not with a criterion.")
        if self.test != "lr" and self.stop is not None and not self.whole_path:
            raise InputError("`test` goes with `p_enter` and `p_remove`, not with `stop`.")

    def _check_choosing(self) -> None:
        if self.plateau is not None and (self.one_se or self.choose is not None):
            raise InputError("`plateau` chooses by adjusted R². Leave out `choose` and `one_se`.")
        if self.one_se:
            check_one_se(self.choose)
