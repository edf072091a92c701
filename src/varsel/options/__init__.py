"""Every option, declared once for Python, the command and the estimators.

An option is a field of a record. Nothing here imports NumPy, so the command's help is instant.
"""

import inspect
import textwrap
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from functools import cache, wraps
from typing import Any, ClassVar, Concatenate, NamedTuple, ParamSpec, TypeVar, get_args

from varsel.errors import unknown
from varsel.options.values import Value

Parameters = ParamSpec("Parameters")
First = TypeVar("First")
Result = TypeVar("Result")
Given = dict[str, Any]
"""The options that a user gave, by name, with no default filled in."""


class Option(NamedTuple):
    default: Any
    value: Value
    help: str
    flags: tuple[str, ...]
    """How the command spells it, if not by its name alone."""
    title: str = ""
    """The heading that it has in the command's help."""
    takes_none: bool = False


def option(default: Any, value: Value, help: str, *flags: str) -> Any:
    """A field of a record. Its help names other options in backticks, as Python spells them."""
    return field(default=default, metadata={"option": Option(default, value, help, flags)})


@dataclass(frozen=True, eq=False)
class Record:
    """A group of options, each checked by itself. None stands for an option's default."""

    title: ClassVar[str] = "Options"

    def __post_init__(self) -> None:
        for name, each in declared(type(self)).items():
            value = getattr(self, name)
            if value is None and not each.takes_none:
                object.__setattr__(self, name, each.default)
            elif value is not None and value is not each.default:
                object.__setattr__(self, name, each.value.check(name, value))


def declared(record: Callable[..., object]) -> dict[str, Option]:
    """A record's options: the positional ones, then its own, then those that it inherits."""
    return _declared(record)


@cache
def _declared(record: Any) -> dict[str, Option]:
    found = {each.name: each for each in fields(record) if each.metadata}
    titles: dict[str, str] = {}
    for owner in record.__mro__:
        own = [name for name in inspect.get_annotations(owner) if name in found]
        titles |= {name: owner.title for name in own if name not in titles}
    positional = [name for name in found if not found[name].kw_only]
    return {
        name: Option._replace(
            found[name].metadata["option"],
            title=titles[name],
            takes_none=found[name].default is None or type(None) in get_args(found[name].type),
        )
        for name in (*positional, *titles)
    }


def again(record: type, name: str) -> Any:
    """A field that repeats an option of another record."""
    default, value, help, flags, *_ = declared(record)[name]
    return option(default, value, help, *flags)


def among(record: type, given: Mapping[str, Any]) -> Given:
    """Those of the given options that the record declares."""
    return {name: value for name, value in given.items() if name in declared(record)}


def _unknown(function: str, name: str, known: list[str]) -> Exception:
    return unknown("option", name, known)


def takes(
    record: Callable[Parameters, Record],
    refuse: Callable[[str, str, list[str]], Exception] = _unknown,
) -> Callable[[Callable[[First, Given], Result]], Callable[Concatenate[First, Parameters], Result]]:
    """Give `function(first, given)` the record's parameters, for callers, editors and `help`.

    Any further positional arguments go to the function's own `*rest`. `refuse` makes the error
    for an unknown option, from the function's name, the option's and the known ones.
    """
    options, parameters = declared(record), inspect.signature(record).parameters

    def decorate(function: Callable[[First, Given], Result]) -> Any:
        own = inspect.signature(function)
        first, _, *rest = own.parameters.values()
        signature = own.replace(parameters=[first, *rest, *(parameters[name] for name in options)])
        # Binding takes time for each parameter, and most can only be named.
        leading = [p for p in signature.parameters.values() if p.kind != p.KEYWORD_ONLY]
        by_position = own.replace(parameters=leading)

        @wraps(function)
        def call(*positional: Any, **named: Any) -> Result:
            for name in named.keys() - signature.parameters.keys():
                raise refuse(function.__name__, name, list(options))
            given = by_position.bind_partial(*positional).arguments
            for name in given.keys() & named.keys():
                raise TypeError(f"{function.__name__}() got two values for {name!r}")
            given |= named
            others = given.pop(rest[0].name, ()) if rest else ()
            return function(given.pop(first.name), given, *others)

        entries = (
            f"{name}\n{textwrap.indent(textwrap.fill(each.help, 88), '    ')}"
            for name, each in options.items()
        )
        call.__doc__ = "\n".join(
            [inspect.getdoc(function) or "", "\nParameters", "-" * 10, *entries]
        )
        vars(call)["__signature__"] = signature
        return call

    return decorate
