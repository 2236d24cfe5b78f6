"""A folder with a PDF file for each tile, and the list by which it is read whole or not at all.

Changing a folder takes many renames, and a job may be killed between any two. So the list is
replaced first, in one rename, and names the tiles that are still on their way in or out. A reader
follows it, and sees either the old set of tiles or the new one.
"""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from photoz.core.errors import InputError
from photoz.outputs import kinds
from photoz.outputs.saving import save_json, work_folder
from photoz.pdfs.formats.choice import SUFFIXES, open_reader

LIST_NAME = "tiles.json"


@dataclass
class TileList:
    """What a folder's tiles.json holds. All is empty if there is none.

    Attributes:
        folder: The folder.
        tiles: For each tile's file, by name: its `rows`, its `input` catalogue, and what tells a
            later run whether it is current. Release 0.1.0 recorded no `input`.
        arriving: For each tile that may not have been moved in yet, its name in the work folder.
        leaving: The size and time of each file that is to be deleted, by its name.
    """

    folder: Path
    tiles: dict[str, dict[str, Any]] = field(default_factory=dict)
    arriving: dict[str, str] = field(default_factory=dict)
    leaving: dict[str, list[int]] = field(default_factory=dict)

    @classmethod
    def read(cls, folder: Path) -> "TileList":
        """The list of a folder, which need not exist."""
        if not kinds.TILE_LIST.includes(folder / LIST_NAME):
            return cls(folder)
        stored = json.loads((folder / LIST_NAME).read_bytes())
        return cls(
            folder, *(stored.get(key, {}) for key in ("photoz_tiles", "arriving", "leaving"))
        )

    def save(self, overwrite: bool) -> None:
        """Replace the folder's list with this one."""
        stored = {"photoz_tiles": self.tiles, "arriving": self.arriving, "leaving": self.leaving}
        save_json(stored, self.folder / LIST_NAME, kinds.TILE_LIST, overwrite)

    def place(self, name: str) -> Path:
        """Where a tile's file is now."""
        if name in self.arriving:
            waiting = work_folder(self.folder) / Path(self.arriving[name]).name
            if waiting.exists():
                return waiting
        return self.folder / name


def list_pdf_files(path: Path) -> dict[Path, dict[str, Any]]:
    """The PDF files below a folder, sorted; or the path itself, if it is no folder.

    Returns:
        Each file, with what its folder's list says of it, if anything.

    Raises:
        InputError: If a listed tile is missing, or the files are not all of one format.
    """
    if not path.is_dir():
        return {path: {}}
    files = _files_below(path)
    if len({file.suffix for file in files}) != 1:
        raise InputError(
            f"The folder {path} must hold PDF files of exactly one kind "
            f"({', '.join(SUFFIXES)}): name the files to read."
        )
    return files


def _files_below(folder: Path) -> dict[Path, dict[str, Any]]:
    listed, files = TileList.read(folder), {}
    for name in sorted({path.name for path in folder.iterdir()} | set(listed.tiles)):
        path = listed.place(name)
        if name in listed.tiles:
            if not path.is_file():
                raise InputError(
                    f"The tile {path} is missing: predict it again or, to read what is there, "
                    f"delete {folder / LIST_NAME}."
                )
            files[path] = listed.tiles[name]
        elif name.startswith(".") or name.endswith(".shards") or name in listed.leaving:
            continue
        # Among listed tiles, a folder or a file of another kind is the user's own, and no tile.
        elif path.is_dir():
            files |= {} if listed.tiles or path.is_symlink() else _files_below(path)
        elif path.suffix in SUFFIXES and _is_further_tile(path, listed):
            files[path] = {}
    return files


def _is_further_tile(path: Path, listed: TileList) -> bool:
    """Whether a file that a folder's list does not name is to be read with the folder.

    A copy or a selection of the listed tiles is not, as it would give their galaxies twice.
    """
    if not listed.tiles:
        return kinds.marked_kind(path) in (None, kinds.PDFS)
    if not kinds.PDFS.includes(path):
        return False
    inputs = set(open_reader(path).header.provenance.get("inputs", ()))
    return not any(tile.get("input") in inputs for tile in listed.tiles.values())
