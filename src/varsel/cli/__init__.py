"""The `varsel` command. Its options are those of the records in `varsel.options`."""

import argparse
import atexit
import gc
import os
import sys
from collections.abc import Iterator, Sequence
from typing import NoReturn

import varsel
from varsel.cli.commands import COMMANDS, Command
from varsel.cli.terminal import as_typed, complain, write
from varsel.errors import InputError, unknown
from varsel.options import Given, Option, among, declared

_MARK = "\0"  # No argument of a process can hold it.


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return the exit status, which is 2 for bad input."""
    if arguments is None:
        arguments = sys.argv[1:]
        # Imports leave many objects and no garbage, so looking for it, now or on exit, is waste.
        gc.set_threshold(1_000_000)
        atexit.register(gc.freeze)
    try:
        _run(*arguments)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # The reader has left, as `head` does. Python must not flush to it again on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (InputError, OSError) as error:
        complain(str(error))
        return 2
    except MemoryError:
        complain("There is not enough memory for this. Use fewer candidates or rows.")
        return 2
    return 0


def _run(name: str = "--help", *words: str) -> None:
    commands = {name: each for group in COMMANDS.values() for name, each in group.items()}
    if name in ("-h", "--help"):
        write("\n".join(_overview()))
    elif "--version" in (name, *words):
        write(f"{varsel.__version__}\n")
    elif name not in commands:
        raise unknown("command", name, commands)
    elif {"-h", "--help"}.intersection(words):
        write(CommandParser(name, commands[name]).format_help())
    else:
        commands[name].run(name, CommandParser(name, commands[name]).given(words))


def _overview() -> Iterator[str]:
    yield "usage: varsel COMMAND [--help]\n\nWhich explanatory variables belong in my regression?"
    for title, commands in COMMANDS.items():
        yield f"\n{title}:"
        yield from (f"  {name:<12}{command.summary}" for name, command in commands.items())
    yield "\nTry: varsel example | varsel best - --response price\n"


class CommandParser(argparse.ArgumentParser):
    """Reads one command's words, and passes on exactly the options that were typed."""

    def __init__(self, name: str, command: Command) -> None:
        super().__init__(
            f"varsel {name}",
            f"varsel {name} {command.usage}" + " [options]" * bool(command.records),
            command.summary,
            argument_default=argparse.SUPPRESS,
            allow_abbrev=False,
            add_help=False,
        )
        self.records = command.records
        self.options: dict[str, Option] = {}
        for record in self.records:
            for key, option in declared(record).items():
                if option.value.placeholder is not None:
                    self.options.setdefault(key, option)
        titles = dict.fromkeys(["Data", *(option.title for option in self.options.values())])
        groups = {title: self.add_argument_group(title) for title in titles}
        self.flags: dict[str, Option] = {}
        for key, option in self.options.items():
            self._add(groups[option.title], key, option)

    def _add(self, group: argparse._ArgumentGroup, name: str, option: Option) -> None:
        value, default = option.value, option.default
        text = as_typed(option.help.removeprefix(f"`{name}=False` ")).replace("%", "%%")
        text = text[0].upper() + text[1:] if default is True else text
        if default and value.placeholder:
            text += f" [default: {default}]"
        flags = option.flags or ("--" + name.replace("_", "-"),)
        if not flags[0].startswith("-"):
            group.add_argument(name, metavar=flags[0], nargs="?" if default else None, help=text)
        elif value.placeholder:
            action, count = ("extend", "+") if value.spaced else ("append", None)
            group.add_argument(
                *flags, dest=name, metavar=value.placeholder, action=action, nargs=count, help=text
            )
            self.flags |= dict.fromkeys(flags, option)
        else:  # A flag turns its default round, so one with no default has both forms.
            for state, flag in (True, flags[0]), (False, "--no-" + flags[0][2:]):
                if state is not default:
                    group.add_argument(
                        flag, dest=name, action="store_const", const=state, help=text
                    )
                    self.flags[flag], text = option, f"The opposite of {flag}."

    def given(self, words: Sequence[str]) -> Given:
        """The typed options as Python takes them, checked before any file is read."""
        typed, strays = self.parse_known_args(list(self._guarded(words)))
        for stray in strays:
            if stray.startswith("-"):
                raise unknown("option", stray.partition("=")[0], self.flags)
            self.error(f"{stray!r} belongs to no option")
        given = vars(typed)
        for name, texts in given.items():
            value = self.options[name].value
            if isinstance(texts, list):
                if len(texts) > 1 and not value.repeats:
                    raise InputError(f"`{name}` is given more than once.")
                given[name] = value.parse(name, [text.removeprefix(_MARK) for text in texts])
        if len(formats := sorted(given.keys() & {"json", "markdown", "latex"})) > 1:
            raise InputError(f"Give only one of `{formats[0]}` and `{formats[1]}`.")
        for record in self.records:
            record(**among(record, given))
        return given

    def _guarded(self, words: Sequence[str]) -> Iterator[str]:
        """Marks each option's value, since argparse misreads such values as -9e9 and --."""
        awaited = False
        for word in words:
            flag, equals, value = word.partition("=")
            takes_value = flag in self.flags and self.flags[flag].value.placeholder
            if takes_value and equals:
                yield from (flag, _MARK + value)
            else:
                yield _MARK + word if awaited and flag not in self.flags else word
            awaited = bool(takes_value and not equals)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message[0].upper()}{message[1:]}. See {self.prog} --help.")
