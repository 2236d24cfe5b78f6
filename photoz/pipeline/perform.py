"""Doing one step from files to a file, for a command and for a config's stage alike."""

import inspect
from collections.abc import Mapping, Sequence
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from photoz.catalog.paths import catalog_files
from photoz.core.errors import InputError
from photoz.core.files import PathLike
from photoz.core.progress import log
from photoz.interface.options import ReadOptions, TrainOptions
from photoz.interface.steps import Step
from photoz.outputs import kinds
from photoz.outputs.saving import check_output

# For what an input holds: its name in a message, and the kinds of our files that cannot be it.
_UNFIT = {
    "catalog": ("a catalogue", {kinds.MODEL, kinds.NZ}),
    "model": (kinds.MODEL.name, set(kinds.RESULTS) - {kinds.MODEL}),
    "pdfs": (kinds.PDFS.name, set(kinds.RESULTS) - {kinds.PDFS}),
}


def perform(step: Step, arguments: Mapping[str, Any], output: PathLike | None) -> Any:
    """Call a step's function, and save and announce its result.

    Args:
        step: What to do.
        arguments: Its inputs and options, by their names in Python.
        output: Where the result goes, if anywhere. It is checked before the work begins.

    Returns:
        What the function returns.

    Raises:
        InputError: If an input is at fault, or the output may not or cannot be written.
    """
    try:
        return _perform(step, arguments, output)
    except InputError as error:
        if mistake := _misplaced_input(step, arguments):
            raise InputError(f"{mistake}: see `photoz {step.name} --help`.") from error
        raise


def _misplaced_input(step: Step, arguments: Mapping[str, Any]) -> str | None:
    """What is wrong if one of our own files was given for another kind, as when two are swapped."""
    for each in step.inputs:
        name, unfit = _UNFIT.get(each.holds, ("", ()))
        for path in _names(arguments.get(each.name))[:1]:
            if unfit and (kind := kinds.kind_of(Path(path))) and kind in unfit:
                return f"{path} is {kind.name}, not {name}"
    return None


def _names(given: Any) -> Sequence[PathLike]:
    return given if isinstance(given, list | tuple) else [given] * bool(given)


def _perform(step: Step, arguments: Mapping[str, Any], output: PathLike | None) -> Any:
    function = resolve_name(step.function)
    if "output" in inspect.signature(function).parameters:
        return function(output=output, **arguments)
    if not (step.output and step.output.kind):
        return function(**arguments)
    overwrite = arguments.get("overwrite", False)
    if output:
        check_output(output, step.output.kind, overwrite, input_files(step, arguments))
    result = function(**{name: x for name, x in arguments.items() if name != "overwrite"})
    if output:
        result.save(output, overwrite=overwrite)
    if step.output.required:
        log.info("%s", result.describe())
    else:
        print(result.describe())
    if output:
        log.info("Wrote %s", output)
    return result


def input_files(step: Step, arguments: Mapping[str, Any]) -> list[Path]:
    """Every file that a step will open, given its inputs and options."""
    files: list[Path] = []
    for each in step.inputs:
        names = _names(arguments.get(each.name))
        if each.holds == "catalog" and names:
            files += catalog_files(names, ReadOptions.pick(arguments, each.prefix))
        elif each.holds == "pdfs":
            from photoz.pdfs.tile_folders import list_pdf_files  # no sooner: it loads numba

            files += [path for name in names for path in list_pdf_files(Path(name).expanduser())]
        else:
            files += map(Path, names)
    return files + [Path(x) for x in TrainOptions.pick(arguments).paths() if Path(x).is_file()]
