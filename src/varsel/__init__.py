"""Variable selection for regression: the proved best subset, stepwise and lasso."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from varsel.data.files import read as read
    from varsel.errors import InputError as InputError
    from varsel.examples import example as example
    from varsel.model.fit import Fit as Fit
    from varsel.selection.result import Selection as Selection
    from varsel.selection.result import load as load
    from varsel.space import ModelSpace as ModelSpace

# Each name is imported on first use, so that importing the package loads no dependency.
_HOMES = {
    "ModelSpace": "space",
    "Selection": "selection.result",
    "Fit": "model.fit",
    "load": "selection.result",
    "InputError": "errors",
    "example": "examples",
    "read": "data.files",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
