"""The command line, made from the steps' declarations. It only gathers text: options check it."""

import argparse
import re
from dataclasses import Field
from typing import Any, Literal, NoReturn, get_args, get_origin

from photoz.cli.commands import COMMANDS
from photoz.core.errors import flag
from photoz.interface.option_groups import Group, alternatives, spellings
from photoz.interface.steps import Step
from photoz.version import __version__

EXAMPLE = """example:
  photoz train spectra.fits --target survey.parquet -o model.h5
  photoz predict model.h5 survey.parquet -o pdfs.hdf5
  photoz evaluate pdfs.hdf5 -o report

`photoz COMMAND --help` describes each command."""
QUIET = "Print only warnings and errors."


class Parser(argparse.ArgumentParser):
    """A parser that leaves out what is not given, and whose errors are one line."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
            argument_default=argparse.SUPPRESS,
            **settings,
        )
        self.add_argument("-q", "--quiet", action="store_true", help=QUIET)
        # As from Python 3.13, a word such as -99,-9999 or -9.999e9 is a value and not a flag.
        self._negative_number_matcher = re.compile(r"-\.?\d")

    def error(self, message: str) -> NoReturn:
        """Exit with status 2 and one line, where argparse would print the whole usage."""
        self.exit(2, f"photoz: error: {message}. See `{self.prog} --help`.\n")


def build_parser() -> Parser:
    """The parser of every command. The chosen one's `Step` is the result's `step`."""
    parser = Parser(
        prog="photoz",
        description="Photometric redshifts with calibrated PDFs, from a catalogue to a report.",
        epilog=EXAMPLE,
    )
    parser.add_argument("--version", action="version", version=f"photoz {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for step in COMMANDS:
        usage = [f"[{x.usage}]" if x.usage[0] == "-" else x.usage for x in step.inputs]
        usage += [f"-o {step.output.usage}"] if step.output and step.output.required else []
        command = commands.add_parser(
            step.name,
            prog=f"photoz {step.name}",
            usage=" ".join(["%(prog)s", *usage, "[options]"]),
            help=step.summary,
            description=step.summary,
            epilog=f"example:\n  photoz {step.name} {step.example}",
        )
        command.set_defaults(step=step)
        _add_files(command, step)
        _add_options(command, step.flags)
    return parser


def describe_option(declared: Field) -> str:
    """An option's line of help, with its default."""
    default = declared.default
    text = ",".join(map(str, default)) if isinstance(default, tuple) else default
    shown = default not in (None, ()) and not isinstance(default, bool)
    return declared.metadata["help"] + f" Default: {text}." * shown


def _add_files(command: Parser, step: Step) -> None:
    """Add a step's inputs, and its `-o`."""
    for each in step.inputs:
        *flags, name = each.usage.strip("[]").split()
        optional, several = each.usage.startswith("["), name.endswith("...")
        counts = {(False, True): "+", (True, True): "*", (True, False): "?"}
        count: dict = {"nargs": counts.get((optional, several))}
        command.add_argument(
            *flags, dest=each.name, metavar=name.rstrip("."), help=each.description, **count
        )
    if output := step.output:
        naming = {"metavar": output.usage, "help": output.description, "default": output.default}
        command.add_argument("-o", "--output", required=output.required, **naming)  # type: ignore[arg-type]


def _add_options(command: Parser, groups: tuple[Group, ...]) -> None:
    """Help lists a catalogue's options once: a second catalogue's differ only in their prefix."""
    listed, names = set(), spellings(groups)
    for kind, prefix, title, _ in groups:
        note = (
            f"Each option above has a twin that starts with {flag(prefix)}."
            if kind in listed
            else None
        )
        section = command if title == "options" else command.add_argument_group(title, note)
        for name, declared in kind.declared().items():
            shown = kind not in listed or name in ("bands", "survey", "weight", "cut")
            description = (
                describe_option(declared).replace("%", "%%") if shown else argparse.SUPPRESS
            )
            section.add_argument(flag(prefix + name), help=description, **_form(declared))
            flags = {flag(other) for other in names if names[other] == prefix + name}
            for twin in flags - {flag(prefix + name)}:
                section.add_argument(twin, help=argparse.SUPPRESS, **_form(declared))
        listed.add(kind)


def _form(declared: Field) -> dict[str, Any]:
    """How argparse is to take an option, and to show its value in the help."""
    kind = alternatives(declared.type)[0]
    if kind is bool:
        return {"action": "store_true"}
    if get_origin(kind) is Literal:
        return {"metavar": "|".join(get_args(kind))}
    return {
        "metavar": "A,B" if get_origin(kind) is tuple else {int: "N", float: "X"}.get(kind, "TEXT")
    }
