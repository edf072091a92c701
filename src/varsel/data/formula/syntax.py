"""Text to expression trees. Nothing is evaluated here, and only listed functions are known."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from varsel.data import limits
from varsel.errors import InputError


@dataclass(frozen=True)
class Text:
    """A quoted constant."""

    value: str


@dataclass(frozen=True)
class Call:
    """A function or an operator. Calls that differ only in how they were typed are equal."""

    function: str
    arguments: tuple["Expression", ...]
    options: tuple[tuple[str, "Expression"], ...] = ()
    source: str = field(default="", compare=False)


Expression = str | float | Text | Call
"""A plain string is the name of a column."""

Variable = str | Call

_DIGITS = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_LETTER = r"""[^\s`'"~+\-*/^:(),<>=!&|%\[\]]"""
_TOKEN = re.compile(
    rf"""\s*(?:
        (?P<number>{_DIGITS})(?!{_LETTER})
      | (?P<name>{_LETTER}+)
      | (?P<quoted>`(?:[^`\\]|\\.)*`)
      | (?P<text>'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")
      | (?P<sign>\*\*|%in%|%%|[<>=!]=|\S)
    )""",
    re.VERBOSE | re.DOTALL,
)
_SYNONYMS = {"**": "^", "%": "%%", "C": "factor", "as.factor": "factor", "ceil": "ceiling"}
SHIFTS = ("lag", "diff")
RANDOM_EFFECTS = (
    "Random effects are not supported. Name the groups in `absorb` for an intercept each, or in "
    "`cluster` for errors that allow for them; or fit the mixed model elsewhere, and select with "
    "ModelSpace.from_estimates."
)
_SWITCHES = {"T": 1.0, "F": 0.0}
_TRUTH = {"TRUE": 1.0, "True": 1.0, "FALSE": 0.0, "False": 0.0}
_BINDING = {
    sign: strength
    for strength, signs in enumerate(
        ["|", "&", "< > <= >= == !=", "+ -", "* /", "%% %in%", "^"], start=1
    )
    for sign in signs.split()
}


class Token(NamedTuple):
    kind: str
    value: str
    start: int
    end: int


class Parser:
    """The tokens of a formula, read from left to right."""

    def __init__(self, text: str) -> None:
        self.text = text.strip()
        self.tokens = [_token(match) for match in _TOKEN.finditer(self.text)]
        self.tokens.append(Token("end", "", len(self.text), len(self.text)))
        self.position = 0
        self.shifts: dict[str, Call] = {}
        """Each lag() and diff() so far. It is read as the name of a column that has to be made."""
        self._operators = 0
        depth = 0
        for token in self.tokens:
            if token.kind == "sign":
                depth += (token.value in "([") - (token.value in ")]")
                limits.check(depth, limits.MAX_NESTING, "nested brackets", "Simplify the formula.")

    @property
    def next(self) -> Token:
        return self.tokens[self.position]

    def advance(self) -> Token:
        self.position += 1
        return self.tokens[self.position - 1]

    def take(self, *signs: str) -> str | None:
        """Read the next token if it is one of these signs."""
        is_wanted = self.next.kind == "sign" and self.next.value in signs
        return self.advance().value if is_wanted else None

    def is_at_call(self, function: str) -> bool:
        ahead = self.tokens[self.position : self.position + 2]
        return [(t.kind, t.value) for t in ahead] == [("name", function), ("sign", "(")]

    def expect(self, sign: str) -> None:
        if not self.take(sign):
            raise self.error(repr(sign))

    def finish(self) -> None:
        if self.next.kind != "end":
            raise self.error("an operator")

    def error(self, wanted: str) -> InputError:
        if (self.next.kind, self.next.value) == ("sign", "|"):
            return InputError(f"A formula cannot have a bar, as in (1 | site). {RANDOM_EFFECTS}")
        before, after = self.text[: self.next.start].strip(), self.text[self.next.start :]
        place = f"after {before[-30:]!r}" if before else "at the start"
        found = f", not {after[:20]!r}" if after else ""
        return InputError(
            f"Cannot read the formula: expected {wanted} {place}{found}. "
            "A name with spaces or signs goes between backticks."
        )

    def expression(self) -> Expression:
        """Arithmetic, as inside I()."""
        self._operators = 0
        return self._operation(0)

    def variables(self) -> list[Expression]:
        """A name or a call, up to the next operator of the formula. lag(x, 1:3) is three."""
        self._operators = 0
        if not any(map(self.is_at_call, SHIFTS)):
            return [self._atom()]
        start, function = self.next.start, self.advance().value
        self.advance()
        return [*self._shifted(self._arguments(function, start, ")"))]

    def _shifted(self, call: Call) -> list[str]:
        given = [*call.arguments[1:], *(value for _, value in call.options)]
        if not call.arguments:
            raise InputError(f"{call.source} needs a column as its first argument.")
        inner, steps, sources = call.arguments[0], given or [1.0], [call.source]
        if isinstance(steps[0], Call) and steps[0].function == "c":
            steps = [
                k for k in parts_of(steps[0]) if not (isinstance(k, Call) and k.function == "c")
            ]
            sources = [f"{call.function}({self._source(inner)}, {name_of(k)})" for k in steps]
        if len(given) > 1 or not all(type(k) is float and k >= 1 and k.is_integer() for k in steps):
            raise InputError(
                f"{call.source} takes a column and how many rows to look back: a whole number of 1 "
                "or more, or several, as in 1:3."
            )
        if any(name not in ("k", "n", "lag") for name, _ in call.options):
            raise InputError(f"{call.source} takes only a column and how many rows to look back.")
        for source, k in zip(sources, steps, strict=True):
            self.shifts[source] = Call(call.function, (as_variable(inner), k), source=source)
        return sources

    def _source(self, inner: Expression) -> str:
        return str(inner) if inner in self.shifts else source_of(as_variable(inner))

    def _operation(self, weaker: int) -> Expression:
        start = self.next.start
        self._operators += 1
        limits.check(
            self._operators,
            limits.MAX_OPERATORS,
            "parts in one expression",
            "Compute it as a column first.",
        )
        left: Expression
        if sign := self.take("-", "+", "!"):
            operand = self._operation(_BINDING["&" if sign == "!" else "%%"])
            left = self._call(sign, start, operand)
        else:
            left = self._atom()
        while self.next.kind == "sign" and _BINDING.get(self.next.value, 0) > weaker:
            sign = self.advance().value
            right = self._operation(_BINDING[sign] - (sign == "^"))
            left = self._call(sign, start, left, right)
        return left

    def _atom(self) -> Expression:
        start = self.next.start
        if self.take("("):
            inner = self._operation(0)
            self.expect(")")
            return self._call("(", start, inner)
        if self.take("["):
            return self._arguments("c", start, "]")
        if self.next.kind in ("sign", "end"):
            raise self.error("a name or a number")
        token = self.advance()
        if token.kind == "number":
            return float(token.value)
        if token.kind == "text":
            return Text(token.value)
        if token.kind == "quoted":
            return token.value
        if not self.take("("):
            return _TRUTH.get(token.value, token.value)
        function = token.value.removeprefix("np.").removeprefix("numpy.")
        match self._arguments(_SYNONYMS.get(function, function), start, ")"):
            case Call("Q", (Text(name),), ()):
                return name
            case call if call.function in SHIFTS:
                name, *others = self._shifted(call)
                if others:
                    raise InputError(f"{call.source} is several terms, so it cannot be inside one.")
                return name
            case call:
                return call

    def _arguments(self, function: str, start: int, closing: str) -> Call:
        arguments, options = [], []
        while True:
            value = self._argument()
            if isinstance(value, str) and self.take("="):
                setting = self._argument()
                options.append((value, _SWITCHES.get(name_of(setting), setting)))
            else:
                arguments.append(value)
            if not self.take(","):
                self.expect(closing)
                return Call(function, tuple(arguments), tuple(options), self._since(start))

    def _argument(self) -> Expression:
        """An expression, or a range of whole numbers such as 1:3."""
        start, first = self.next.start, self._operation(0)
        if not (isinstance(first, float) and self.take(":")):
            return first
        last = self._operation(0)
        if not (isinstance(last, float) and 0 <= last - first < limits.MAX_LAGS):
            raise InputError(
                f"The range {self._since(start)} must rise, by less than {limits.MAX_LAGS:,}."
            )
        return self._call("c", start, *(first + step for step in range(int(last - first) + 1)))

    def _call(self, function: str, start: int, *arguments: Expression) -> Call:
        return Call(function, arguments, source=self._since(start))

    def _since(self, start: int) -> str:
        return self.text[start : self.tokens[self.position - 1].end]


def _token(match: re.Match[str]) -> Token:
    kind = str(match.lastgroup)
    value = match[kind]
    if kind in ("quoted", "text"):
        value = re.sub(r"""\\([\\`'"])""", r"\1", value[1:-1])
    elif kind == "sign":
        value = _SYNONYMS.get(value, value)
    return Token(kind, value, match.start(kind), match.end())


def parse(text: str) -> Variable:
    """One expression of the columns, such as "log(days / 7)"."""
    reader = Parser(text)
    expression = reader.expression()
    reader.finish()
    return as_variable(expression)


def shifts_among(names: Iterable[str]) -> dict[str, Call]:
    """The lags and differences that these names of columns spell, inner ones first."""
    shifts: dict[str, Call] = {}
    for name in names:
        if name.startswith(SHIFTS) and name.endswith(")"):
            with suppress(InputError):
                (parser := Parser(name)).expression()
                shifts |= parser.shifts if name in parser.shifts else {}
    return shifts


def as_variable(expression: Expression) -> Variable:
    if not isinstance(expression, str | Call) or not columns_of(expression):
        raise InputError(
            f"{name_of(expression)} in the formula is a constant. "
            "If it is the name of a column, put it between backticks."
        )
    return expression


def name_of(expression: Expression) -> str:
    """The expression as it is shown: a call as typed, a column without backticks."""
    if isinstance(expression, str):
        return expression
    if isinstance(expression, Call):
        return expression.source
    return repr(expression.value) if isinstance(expression, Text) else f"{expression:g}"


def quoted(column: str) -> str:
    """A column's name as `parse` reads it back."""
    if column.isidentifier() and column not in _TRUTH:
        return column
    return "`" + column.replace("\\", "\\\\").replace("`", "\\`") + "`"


def source_of(variable: Variable) -> str:
    return quoted(variable) if isinstance(variable, str) else variable.source


def parts_of(expression: Expression) -> list[Expression]:
    """The expression and all that is inside it."""
    if not isinstance(expression, Call):
        return [expression]
    inner = (*expression.arguments, *(value for _, value in expression.options))
    return [expression, *(part for each in inner for part in parts_of(each))]


def columns_of(*expressions: Expression) -> list[str]:
    """The distinct columns that they use, in order."""
    names: list[str] = []
    for each in expressions:
        if isinstance(each, str):
            names.append(each)
        else:
            names += [part for part in parts_of(each) if isinstance(part, str)]
    return list(dict.fromkeys(names))
