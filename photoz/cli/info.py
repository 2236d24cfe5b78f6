"""`photoz info`: what a file is, whatever its name says."""

from contextlib import suppress
from pathlib import Path

from photoz.catalog.paths import list_files
from photoz.core.errors import InputError
from photoz.outputs import kinds


def info(file: str) -> None:
    """Print what a file or folder holds. Raises InputError if it is damaged, or nothing we know."""
    print(_describe(Path(file).expanduser()))


def _describe(path: Path) -> str:
    """Our own files are known by their marks. Any other is tried as PDFs, then as a catalogue."""
    if not path.exists():
        raise InputError(f"There is no file {path}: check the name.")
    kind = kinds.kind_of(path)
    if kind is kinds.MODEL:
        from photoz.model.model import load_model

        return load_model(path).describe()
    if kind is kinds.NZ:
        return _describe_nz(path)
    if kind is kinds.REPORT or kinds.REPORT.includes(path / "report.html"):
        return f"{path} is {'part of ' * path.is_file()}a report: open report.html in a browser."
    if kind is kinds.WEIGHTS:
        return f"{path} is {kind.name}, from `photoz reweight`, with the columns id and weight."
    if path.suffix == ".toml":
        return f"{path} is a TOML file. If it is a config, `photoz status` describes its run."

    from photoz.pdfs.stored import read_pdfs
    from photoz.pdfs.tile_folders import LIST_NAME

    try:
        return read_pdfs(path).describe()
    except InputError:
        first = None
        with suppress(InputError):
            first = list_files([path])[0]  # a catalogue's tile, if the folder has any
        if kinds.PDFS.includes(first or path) or kinds.TILE_LIST.includes(path / LIST_NAME):
            raise
    return _describe_catalog(path, kind.name if kind else "a catalogue")


def _describe_catalog(path: Path, what: str) -> str:
    """A catalogue's bands, or what more must be said before it can be read."""
    from photoz.catalog.formats.detect import open_tables
    from photoz.catalog.photometry.request import has_photometry
    from photoz.catalog.source import open_catalog

    try:
        bands = ", ".join(open_catalog(path).bands)
    except InputError as error:
        with suppress(InputError):
            if any(map(has_photometry, open_tables(list_files([path])[0]).values())):
                return f"{path} is {what} that needs an option to be read.\n{error}"
        raise InputError(
            f"{path} is not a model, a PDF file or an n(z) file, and cannot be read as a "
            f"catalogue. {error.args[0]}"
        ) from error
    return f"{path} is {what}, with the bands {bands}. `photoz ingest` says how it is read."


def _describe_nz(path: Path) -> str:
    """An n(z) file's bins and doubts, and the text that puts it into CosmoSIS."""
    from photoz.evaluation.nz_file import read_nz

    result = read_nz(path)
    heading = f"{path} is an n(z) file of {len(result.counts)} bins."
    parts = (
        f"\n# ---- {name} ----\n{text.rstrip()}" for name, text in result.cosmosis(path).items()
    )
    return "\n".join([heading, *result.table_lines(), *parts])
