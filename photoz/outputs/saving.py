"""The one way to write an output. It replaces only a file of its own kind, and whole or not at all.

    with new_file(path, kinds.MODEL, overwrite, inputs) as partial:
        partial.write_bytes(content)

Within that block, `write_parquet` and `write_fits` add the mark by which the kind is known again.
`save_folder` does the same for the files of a folder.
"""

import errno
import glob
import hashlib
import json
import os
import shutil
import stat
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from photoz.core.errors import InputError
from photoz.core.files import PathLike, checksum, writing
from photoz.outputs.kinds import FILE_LIST, FITS_MARK, PARQUET_MARK, Kind, kind_of
from photoz.outputs.locks import exclusive
from photoz.outputs.owners import is_alive, new_owner
from photoz.version import __version__

if TYPE_CHECKING:
    import pyarrow as pa
    from astropy.io import fits

LIST_NAME = ".photoz-files.json"


def check_output(
    path: PathLike, kind: Kind, overwrite: bool = False, inputs: Iterable[PathLike] = ()
) -> None:
    """Refuse, before any long work, an output that could not be saved. Nothing is changed.

    Args:
        path: The file or, for a kind that has `files`, the folder.
        kind: What is to be written.
        overwrite: Whether to replace a file that is not ours, or is of another kind.
        inputs: The files that the output is made from, which are never replaced.

    Raises:
        InputError: If something that must stay is in the way, or the folder cannot be written to.
    """
    path, identities = Path(path), identify(inputs)
    if kind.files:
        kind = _knowing(path, _listed(path), kind)
        check_replaceable(path / LIST_NAME, FILE_LIST, overwrite)
    targets = [path / name for name in kind.files] or [path]
    for target in targets:
        check_replaceable(target, kind, overwrite, identities)
    for folder, target in {destination(each).parent: each for each in targets}.items():
        with writing(target):
            existing = next(parent for parent in (folder, *folder.parents) if parent.exists())
            if not existing.is_dir():
                raise InputError(
                    f"{existing} is a file, and even --overwrite makes no folder of it: move it, "
                    "or name another output."
                )
            tempfile.TemporaryFile(dir=existing).close()


def identify(paths: Iterable[PathLike]) -> set[tuple[int, int]]:
    """The device and inode of each file that exists, which are the same under all of its names."""
    found = set()
    for path in paths:
        with suppress(OSError):
            status = Path(path).stat()
            found.add((status.st_dev, status.st_ino))
    return found


def check_replaceable(
    path: Path, kind: Kind, overwrite: bool, inputs: Iterable[tuple[int, int]] = ()
) -> None:
    """Raise InputError unless a path is free, or holds a file that we may replace or delete.

    `inputs` comes from `identify`.
    """
    with writing(path), suppress(FileNotFoundError, NotADirectoryError):
        if fault := _fault(path, path.stat(), kind, overwrite, inputs):
            raise InputError(f"{path} {fault}.")


def _fault(
    path: Path, status: os.stat_result, kind: Kind, overwrite: bool, inputs: Iterable
) -> str | None:
    """Why an existing file may not be replaced, with the mend; or None if it may."""
    even = "which even --overwrite leaves alone"
    if not stat.S_ISREG(status.st_mode):
        what = "a folder" if stat.S_ISDIR(status.st_mode) else "a device or a pipe"
        return f"is {what}, {even}: name a file to write"
    if (status.st_dev, status.st_ino) in inputs:
        return f"is also an input, {even}: name another output"
    if is_read_only(path):
        return f"is read-only, {even}: make it writable, or name another output"
    if overwrite or kind.includes(path):
        return None
    other = kind_of(path)
    found = f"is {other.name}, not {kind.name}" if other and other.name != kind.name else None
    found = found or f"exists, and is not {kind.name} as photoz left it"
    return f"{found}: name another output, or give --overwrite to replace it"


def is_read_only(path: Path) -> bool:
    """Whether a file is protected. A rename would ignore that, and so would root."""
    return not (path.stat().st_mode & 0o222 and os.access(path, os.W_OK))


def destination(path: PathLike) -> Path:
    """The file that writing to a path changes: that at the end of any symbolic links."""
    return Path(os.path.realpath(path))


def work_folder(output: Path) -> Path:
    """Where a long job keeps what it has made of an output, on the same file system as that.

    It is OUTPUT.shards; or .shards within the output, if that is a folder with no room beside it,
    such as one that is mounted into a container.
    """
    place = destination(output)
    if place.is_dir() and (place.is_mount() or not os.access(place.parent, os.W_OK)):
        return place / ".shards"
    return place.with_name(f"{place.name}.shards")


@contextmanager
def new_file(
    path: PathLike, kind: Kind, overwrite: bool = False, inputs: Iterable[PathLike] = ()
) -> Iterator[Path]:
    """Yield a temporary path, with the same ending, that becomes `path` if the block succeeds.

    The arguments and the errors are those of `check_output`.
    """
    path, target = Path(path), destination(path)
    check_output(path, kind._replace(files=()), overwrite, inputs)
    name = path.name[-50:]  # so that the whole is never too long
    partial = target.with_name(f".partial-{new_owner()}-{name}")
    with writing(path):
        target.parent.mkdir(parents=True, exist_ok=True)
        for abandoned in target.parent.glob(f".partial-*-{glob.escape(name)}"):
            if is_alive(abandoned.name) is False:
                with suppress(OSError):
                    abandoned.unlink()
        try:
            yield partial
            put_in_place(partial, path, kind, overwrite)
        except BaseException:
            partial.unlink(missing_ok=True)
            raise


def put_in_place(finished: Path, path: Path, kind: Kind, overwrite: bool) -> None:
    """Rename a finished file to an output's path, with the permissions of the file it replaces.

    The path is checked again, as something may have been put there while we worked.
    """
    check_replaceable(path, kind, overwrite)
    target = destination(path)
    if target.exists():
        flush_to_disk(finished)  # or a power cut could leave neither the old file nor the new
        with suppress(OSError):  # some file systems have no permissions
            finished.chmod(stat.S_IMODE(target.stat().st_mode))
    try:
        finished.replace(target)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        with new_file(path, kind, overwrite) as partial:  # a link leads to another file system
            shutil.copy2(finished, partial)
        finished.unlink()


def flush_to_disk(path: Path) -> None:
    """Wait until a file's contents would outlast a crash of this node."""
    with path.open("rb+") as file:
        os.fsync(file)


def write_parquet(
    tables: Iterable["pa.Table"],
    partial: Path,
    mark: str,
    group_rows: int | None = None,
    notes: Mapping[str, bytes] = {},
) -> None:
    """Write a Parquet file that bears the mark of its kind, with checksums on every page.

    Args:
        tables: One or more, with the same schema.
        partial: The path that `new_file` gave.
        mark: What the kind's test in `kinds.py` looks for, such as "weights".
        group_rows: The most rows in a row group. By default, pyarrow's.
        notes: Further keys for the footer. A table that is read from the file does not get them.
    """
    import pyarrow.parquet as pq

    tables = iter(tables)
    first = next(tables)
    with pq.ParquetWriter(
        partial, first.schema, use_dictionary=False, write_page_checksum=True
    ) as writer:
        writer.add_key_value_metadata({**notes, PARQUET_MARK: mark})
        for table in chain([first], tables):
            writer.write_table(table, group_rows)


def write_fits(units: "fits.HDUList", partial: Path | BinaryIO, mark: str) -> None:
    """Write a FITS file that bears the mark of its kind, with checksums on every extension.

    Args:
        units: The extensions, whose headers are added to.
        partial: The path that `new_file` gave, or an open file.
        mark: What the kind's test in `kinds.py` looks for, such as "nz".
    """
    units[0].header.update({"CREATOR": f"photoz {__version__}", FITS_MARK: mark})
    for unit in units:
        unit.add_checksum(when="FITS checksum")  # by default it has the time, and no two are alike
    units.writeto(partial)


def save_folder(
    folder: PathLike,
    files: Mapping[str, bytes],
    kind: Kind,
    overwrite: bool = False,
    inputs: Iterable[PathLike] = (),
    earlier: Iterable[str] = (),
) -> None:
    """Write the files of a folder, and delete those of ours that an earlier save left there.

    A hidden list holds each file's checksum, so files of any format are known again, and one that
    the user has edited counts as theirs. No file takes its place until all are written.

    Args:
        folder: Where to write. Other files in it are left alone.
        files: The contents, by their paths within the folder.
        kind: What they are. Its test is asked only of files that the list does not have.
        overwrite: Whether to replace files that are not ours. They are never deleted.
        inputs: The files that these were made from.
        earlier: Further names that release 0.1.0, which kept no list, may have written.

    Raises:
        InputError: If something that must stay is in the way, the folder cannot be written to, or
            another run is writing it.
    """
    folder = Path(folder)
    check_output(folder, kind._replace(files=tuple(files)), overwrite, inputs)
    with exclusive(folder, folder):
        _replace_files(folder, files, kind, overwrite, earlier)


def _replace_files(
    folder: Path, files: Mapping[str, bytes], kind: Kind, overwrite: bool, earlier: Iterable[str]
) -> None:
    listed = _listed(folder)
    kind, names = _knowing(folder, listed, kind), {*files, *earlier, *listed}
    ours = {name: [checksum(folder / name)] for name in names if kind.includes(folder / name)}
    sums = {name: [hashlib.sha256(content).hexdigest()] for name, content in files.items()}
    # The list goes first, and has both the old contents and the new, so a kill disowns nothing.
    both = {name: ours.get(name, []) + sums.get(name, []) for name in ours | sums}
    kind = _knowing(folder, both, kind)
    with ExitStack() as outputs:
        for name, content in files.items():
            outputs.enter_context(new_file(folder / name, kind, overwrite)).write_bytes(content)
        save_json({"photoz_files": both}, folder / LIST_NAME, FILE_LIST, overwrite)
    with writing(folder):
        for name in ours.keys() - files.keys():
            if not is_read_only(folder / name):
                (folder / name).unlink()
    save_json({"photoz_files": sums}, folder / LIST_NAME, FILE_LIST, overwrite)


def save_json(content: Any, path: Path, kind: Kind, overwrite: bool = False) -> None:
    """Write one of the records that a run keeps for its own use."""
    with new_file(path, kind, overwrite) as partial:
        partial.write_text(json.dumps(content))


def _listed(folder: Path) -> dict[str, list[str]]:
    """The checksums that each file of a folder may have, if it is ours."""
    if not FILE_LIST.includes(folder / LIST_NAME):
        return {}
    listed = json.loads((folder / LIST_NAME).read_bytes())["photoz_files"]
    return {name: sums for name, sums in listed.items() if ".." not in name and name[:1] != "/"}


def _knowing(folder: Path, listed: dict[str, list[str]], kind: Kind) -> Kind:
    """A kind that knows the files of a folder by a list, and any others by their contents."""
    sums = {folder / name: each for name, each in listed.items()}
    return kind._replace(test=lambda x: checksum(x) in sums[x] if x in sums else kind.test(x))
