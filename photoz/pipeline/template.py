"""The commented config that `photoz init` writes."""

import json
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from photoz.catalog.source import open_catalog
from photoz.core.errors import InputError
from photoz.core.files import anchored, digest
from photoz.core.progress import log
from photoz.interface.option_groups import Group
from photoz.interface.options import NzOptions, ReadOptions
from photoz.interface.steps import without_training_set
from photoz.outputs.kinds import Kind
from photoz.outputs.saving import new_file
from photoz.pipeline.config import FORMAT_VERSION, TOP_LEVEL, SlurmOptions
from photoz.training.reweighting import open_target
from photoz.training.with_atlas.atlas_choice import open_photometry

# The keys most often wanted, with values that show their form.
EXAMPLES = {
    "bands": ["g", "r", "i", "z"],
    "filters": "decam",
    "redshift": "Z_SPEC",
    "cut": "ZWARN == 0",
    "group": "FIELD",
    "target_cut": "FLAGS == 0",
    "target_keep": ["MAG_I"],
    "members": ["knn", "forest", "bdt"],
    "seed": 1,
    "distil": False,
    "per_tile": True,
}
OF_SPECTRA = "filters", "redshift", "cut", "group", "members"
NZ_EXAMPLES = {"edges": [0.2, 0.43, 0.63, 0.9, 1.3]}
SLURM_EXAMPLES = {
    "account": "my-project",
    "partition": "regular",
    "time": "02:00:00",
    "memory": "8G",
    "cpus": 4,
    "jobs": 16,
    "setup": ["module load python"],
}


def write_config(
    target: str,
    output: str,
    train: str | None = None,
    overwrite: bool = False,
    force: bool = False,
    **reading: Any,
) -> None:
    """Check that the catalogues can be read together, and write a config for them.

    Args:
        target: The galaxies to predict. If they have true redshifts, they are named as the truth.
        output: The config's file. Results go beside it, or into output/ if it is in the working
            folder.
        train: The galaxies with spectra, if there are any.
        overwrite: Whether to replace a file that is not a config as `photoz init` left it.
        force: The same.
        **reading: How to read the two, such as `cut` and `target_cut`. These go into the config.

    Raises:
        InputError: If a catalogue cannot be read, the two do not match, or a file is in the way.
    """
    path = Path(output)
    reading = reading if train else without_training_set(reading)
    options, target_options = ReadOptions.pick(reading), ReadOptions.pick(reading, "target_")
    if train:
        training = open_catalog(train, options)
        survey = open_target(target, reading, next(training.chunks(rows=1)))
    else:
        training = survey = open_photometry(target, target_options)
    folder = path.absolute().parent
    given = {
        "format_version": FORMAT_VERSION,
        **({"train": _seen_from(folder, train)} if train else {}),
        "target": _seen_from(folder, target),
        # The working folder may hold a model.h5 of the user's own.
        "output": "output" if folder.resolve() == Path.cwd() else ".",
        **_changed(options, folder),
        **_changed(target_options, folder),
    }
    truth = {"truth": given["target"]}
    given |= truth if _has_redshifts(target, target_options) else {}
    examples = {key: value for key, value in (truth | EXAMPLES).items() if key not in given}
    if not train:
        examples = {key: x for key, x in examples.items() if key not in OF_SPECTRA}
    paragraphs = [
        "# Run this with `photoz run`, or on SLURM with `photoz submit`.\n"
        "# Paths are relative to this file. An option --target-cut is the key target_cut.",
        *_entries(TOP_LEVEL, given, ""),
        *_entries(TOP_LEVEL, examples, "# "),
        "# [nz]\n" + "\n".join(_entries([Group(NzOptions)], NZ_EXAMPLES, "# ")),
        "# [slurm]\n" + "\n".join(_entries([Group(SlurmOptions)], SLURM_EXAMPLES, "# ")),
    ]
    text = "\n\n".join(paragraphs) + "\n"
    inputs = [*training.origin.paths, *survey.origin.paths]
    kind = Kind("a config", lambda old: _is_unedited(old.read_text("utf-8"), text))
    with new_file(path, kind, overwrite or force, inputs) as partial:
        partial.write_text(_seal(text) + text, encoding="utf-8")
    log.info("Wrote %s. Give it to `photoz run`.", path)


def _seal(text: str) -> str:
    """A config's first line, which no longer fits the rest once the user has edited that."""
    return f"# Written by `photoz init`, which will not replace it once edited ({digest(text)}).\n"


def _is_unedited(old: str, new: str) -> bool:
    """Whether a config holds no work of the user's. Release 0.1.0's, unsealed, must equal `new`."""
    rest = old.partition("\n")[2]
    without_help = (re.sub(r"(?m)^(##|# \[|# \w+ = ).*|\n", "", text) for text in (old, new))
    return old == _seal(rest) + rest or len(set(without_help)) == 1


def _has_redshifts(target: str, options: ReadOptions) -> bool:
    """Whether the target begins with true redshifts, in a column that leaves no doubt."""
    try:
        redshift = next(open_catalog(target, options).chunks()).redshift
    except InputError:
        return False
    return redshift is not None and bool(np.isfinite(redshift).any())


def _entries(groups: Iterable[Group], values: dict, mark: str) -> list[str]:
    """JSON's strings, numbers and lists are also TOML's."""
    helps = {
        prefix + name: f"Of the {prefix[:-1]}: " * bool(prefix) + declared.metadata["help"]
        for kind, prefix, *_ in groups
        for name, declared in kind.declared().items()
    }
    return [
        f"## {helps[key]}\n{mark}{key.rstrip('_')} = {json.dumps(value, ensure_ascii=False)}"
        for key, value in values.items()
    ]


def _changed(options: ReadOptions, folder: Path) -> dict:
    """The reading options that were given, as keys of a config that is in `folder`."""
    values = options.with_paths(lambda path: _seen_from(folder, path)).changed(options.prefix)
    return {key: value for key, value in values.items() if key != "keep"}


def _seen_from(folder: Path, path: str) -> str:
    """A path that was given from the working folder, as a config in `folder` must give it."""
    if Path(path).expanduser().is_absolute():
        return path
    return os.path.relpath(anchored(path, Path.cwd()), folder.resolve())
