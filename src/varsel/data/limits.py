"""How large a design may be. Each limit is checked before the memory is taken."""

from varsel.errors import InputError

MAX_COLUMNS = 1_000_000
MAX_LEVELS = 2_000
MAX_ADDED_RANK = 5_000
MAX_EXPANDED_TERMS = 100_000
MAX_ORDER = 8
MAX_BASIS = 100
MAX_ADDED_CELLS = 500_000_000
MAX_REPEATED_CELLS = 200_000_000
MAX_CLASSES = 50
MAX_LAGS = 1_000
MAX_NESTING = 30
MAX_OPERATORS = 150


def check(count: int, limit: int, what: str, advice: str) -> None:
    if count > limit:
        raise InputError(f"Too many {what}: {count:,}, and the limit is {limit:,}. {advice}")
