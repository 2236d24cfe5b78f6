"""An output that is a folder, with one PDF file for each input file."""

import json
from pathlib import Path

from photoz.errors import InputError
from photoz.files import check_output
from photoz.pdfs.file import read_pdfs
from photoz.pipeline.plan import Plan, Shard

MANIFEST = "tiles.json"


def tile_names(paths: list[Path], suffix: str) -> list[str]:
    """Name each output for its input, with a number in front if the names would clash."""
    stems = [Path(Path(path).name.removesuffix(".gz")).stem for path in paths]
    if len({stem.lower() for stem in stems}) < len(stems):
        stems = [f"{index:06d}-{stem}" for index, stem in enumerate(stems)]
    return [stem + suffix for stem in stems]


def check_tile_folder(folder: Path) -> None:
    """Refuse to replace anything but a folder of our own tiles."""
    if folder.is_file():
        raise InputError(f"{folder} is a file: name a folder for the tiles.")
    manifest = folder / MANIFEST
    check_output(manifest)
    try:
        ours = {MANIFEST, *json.loads(manifest.read_text())["rows_by_tile"]}
    except (OSError, ValueError, LookupError, TypeError):
        ours = set()
    for path in folder.glob("*"):
        if path.name not in ours:
            raise InputError(f"{folder} holds {path.name}, which would be lost: name a new folder.")


def gather_tiles(plan: Plan, building: Path) -> int:
    """Put the finished tiles in the output's place. Returns their rows."""
    rows = {shard.tile: _checked_rows(plan, shard) for shard in plan.shards}
    check_tile_folder(plan.output)
    tiles = building / "tiles"
    tiles.mkdir()
    (tiles / MANIFEST).write_text(json.dumps({"rows_by_tile": rows}, indent=1))
    for shard in plan.shards:
        plan.result(shard).rename(tiles / str(shard.tile))
    if plan.output.exists():
        plan.output.rename(building / "replaced")
    tiles.rename(plan.output)
    return sum(rows.values())


def _checked_rows(plan: Plan, shard: Shard) -> int:
    try:
        return len(read_pdfs(plan.result(shard)))
    except InputError as error:
        raise plan.discard_damaged(shard) from error
