"""Command-line options made from the dataclasses that declare them."""

import argparse
from collections.abc import Callable, Collection
from dataclasses import fields
from typing import Any, Literal, get_args, get_origin, get_type_hints

from photoz.catalog.options import ReadOptions
from photoz.pipeline.settings import item_type

MAIN_READ_OPTIONS = ("bands", "survey", "redshift", "weight", "cut")


def add_options(
    parser: argparse._ActionsContainer,
    kind: type,
    prefix: str = "",
    *,
    shown: Collection[str] | None = None,
) -> None:
    """An option for each field. One that is not given stays None, so the field's default holds."""
    hints = get_type_hints(kind)
    for option in fields(kind):
        hint, default = hints[option.name], option.default
        description = option.metadata["help"].replace("%", "%%")
        if default not in (None, ()) and hint is not bool:
            text = ",".join(map(str, default)) if isinstance(default, tuple) else default
            description += f" Default: {text}."
        if shown is not None and option.name not in shown:
            description = argparse.SUPPRESS
        flag = "--" + (prefix + option.name).replace("_", "-")
        parser.add_argument(flag, help=description, **_parsing(hint))


def add_read_options(parser: argparse.ArgumentParser, catalog: str) -> None:
    add_options(parser.add_argument_group(f"reading {catalog}"), ReadOptions)


def add_target_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(
        "reading the target", "Each option above has a twin that starts with --target-, such as:"
    )
    add_options(group, ReadOptions, "target_", shown=MAIN_READ_OPTIONS)


def share(text: str) -> tuple[int, int]:
    """Parse I/N."""
    index, _, count = text.partition("/")
    if not (index.isdecimal() and count.isdecimal() and 0 <= int(index) <= int(count) > 0):
        raise argparse.ArgumentTypeError(f"{text!r} is not I/N with I from 1 to N, such as 3/16")
    return int(index), int(count)


def _parsing(hint: Any) -> dict[str, Any]:
    if hint is bool:
        return {"action": "store_true", "default": None}
    if item := item_type(hint):
        return {"type": _list_of(item), "metavar": "A,B"}
    if get_origin(hint) is Literal:
        return {"choices": get_args(hint)}
    kind = (*get_args(hint), hint)[0]
    return {"type": kind, "metavar": {int: "N", float: "X", str: "TEXT"}[kind]}


def _list_of(item: type) -> Callable[[str], tuple]:
    def comma_separated(text: str) -> tuple:
        return tuple(item(part.strip()) for part in text.split(","))

    return comma_separated
