"""Every command is killed, and is sent a Ctrl-C, at each rename and each delete that it makes.

After that, every output must be whole, and either the old one or the new. The same command must
then finish the work, with no option, and leave nothing else behind.
"""

import os
import shutil
import signal
import sys
from itertools import count
from pathlib import Path
from pkgutil import resolve_name

import pytest

import photoz
from photoz.cli import main
from photoz.cli.commands import COMMANDS
from photoz.interface.steps import DISTIL, EVALUATE, NZ, REWEIGHT, TRAIN
from tests.pipeline.support import contents, in_child, write_tiles

QUICK = "--atlas none --members linear --folds 2"
PREDICT, OLD, TILES = "predict new.h5 in", "predict old.h5 in", "--per-tile -o out"

# The commands that set the scene, and last the one that is interrupted.
SCENES = {
    "simulate": ["simulate -o out --train 5 --target 5", "simulate -o out --train 6 --target 6"],
    "ingest": ["ingest train.parquet -o out.parquet", "ingest in -o out.parquet"],
    "reweight": ["reweight train.parquet in -o out.parquet"],
    "train": [f"train train.parquet {QUICK} -o old.h5"],
    "distil": ["distil new.h5 in -o old.h5"],
    "evaluate": ["evaluate pdfs.hdf5 -o out --cut zbest<9", "evaluate pdfs.hdf5 -o out"],
    "nz": ["nz pdfs.hdf5 --bins 1 -o out.fits", "nz pdfs.hdf5 --bins 2 -o out.fits"],
    "init": ["init train.parquet train.parquet", "init train.parquet in"],
    "predict": [f"{OLD} -o out.hdf5", f"{PREDICT} -o out.hdf5"],
    "predict tiles": [f"{PREDICT} {TILES}"],
    "predict more tiles": [f"{PREDICT}/tile-0000.parquet {TILES}", f"{PREDICT} {TILES}"],
    "predict with another model": [f"{OLD} {TILES}", f"{PREDICT} {TILES}"],
    "predict a share": [f"{OLD} -o out.hdf5 --shard 1/1", f"{PREDICT} -o out.hdf5 --shard 1/1"],
    "merge": [f"{OLD} -o out.hdf5", f"{PREDICT} -o out.hdf5 --shard 1/1", "merge out.hdf5"],
    "merge tiles": [f"{OLD} {TILES}", f"{PREDICT} {TILES} --shard 1/1", "merge out"],
    "merge a run": ["run new.toml --shard 1/1", "merge new.toml"],
    "run": ["run old.toml", "run new.toml"],
    "submit": ["submit train.toml --dry-run", "submit new.toml"],
}  # fmt: skip


def test_every_command_that_writes_has_a_scene():
    writers = {step.name for step in COMMANDS} - {"info", "filters", "status"}
    assert writers == {lines[-1].split()[0] for lines in SCENES.values()}


@pytest.fixture
def folder(tmp_path, monkeypatch, quick_models, catalog_files, simulated, pdf_file):
    """A working folder with the inputs of every scene. No arithmetic is done there twice."""
    (folder := tmp_path / "work").mkdir()
    monkeypatch.chdir(folder)
    write_tiles(simulated[1], folder / "in", [30, 20])
    for path in (catalog_files[0], pdf_file):
        shutil.copy(path, folder)
    for name, path in zip(("old", "new"), quick_models, strict=True):
        shutil.copy(path, f"{name}.h5")
        Path(f"{name}.toml").write_text(f"model = '{name}.h5'\ntarget = 'in'\ndistil = false")
    Path("train.toml").write_text("train = 'train.parquet'\ntarget = 'in'")
    for name, script in (("sbatch", "echo 7"), ("squeue", "")):
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "1")

    def remember(name, function):
        results = {}

        def once(**given):
            if repr(given) not in results:
                results[repr(given)] = function(**given)
            return results[repr(given)]

        monkeypatch.setattr(sys.modules[name.split(":")[0]], name.split(":")[1], once)

    for step in (REWEIGHT, TRAIN, EVALUATE, NZ):
        remember(step.function, resolve_name(step.function))
    resolve_name(DISTIL.function)
    remember(DISTIL.function, lambda model, target: photoz.load_model(model))

    def render(report):  # drawing takes seconds; one figure replaces another
        name = "cuts" if report.metrics["provenance"]["cut"] else "trends"
        return dict.fromkeys(["report.html", f"figures/{name}.png"], repr(report).encode())

    monkeypatch.setattr("photoz.evaluation.report.page.render", render)
    return folder


def results(folder):
    """What a user finds: each visible file's bytes, and a folder of tiles as its rows."""
    found = {
        name: content
        for name, content in contents(folder).items()
        if content is not None and "/." not in f"/{name}" and ".shards/" not in name
    }
    if "out/tiles.json" in found:
        pdfs = photoz.read_pdfs(folder / "out")
        tiles = [photoz.read_pdfs(path) for path in folder.glob("out/*.hdf5")]
        assert len({tile.provenance["model_checksum"] for tile in tiles}) <= 1
        found = {name: x for name, x in found.items() if not name.startswith("out/")}
        found["out"] = pdfs["zbest"].tobytes()
    return found


def interrupted(line, moment, number, folder):
    """Run a command, and send it a signal just before its rename or delete of this number."""
    moments = count()

    def hook(event, arguments):
        is_change = event in ("os.rename", "os.remove", "os.rmdir")
        if is_change and Path(arguments[0]).absolute().is_relative_to(folder):  # noqa: SIM102
            if next(moments) == moment:
                signal.raise_signal(number)

    def run():
        signal.signal(signal.SIGINT, signal.default_int_handler)
        sys.addaudithook(hook)
        return main(line.split())

    return in_child(run)


@pytest.mark.parametrize("scene", SCENES)
def test_finished_work_survives(folder, scene):
    *before, line = SCENES[scene]
    assert all(main(each.split()) == 0 for each in before)
    old, start = results(folder), shutil.copytree(folder, folder.with_name("start"))
    assert main(line.split()) == 0
    new, names = results(folder), set(contents(folder))

    for moment in count():
        for number in (signal.SIGKILL, signal.SIGINT):
            for path in folder.iterdir():
                (shutil.rmtree if path.is_dir() else os.remove)(path)
            shutil.copytree(start, folder, dirs_exist_ok=True)
            if not (status := interrupted(line, moment, number, folder)):
                assert moment and number == signal.SIGKILL
                return
            assert status == (130 if number == signal.SIGINT else -number)
            found = results(folder)
            for name in {*old, *new, *found} - {"output/jobs/submitted.json"}:  # it has each job
                assert found.get(name) in (old.get(name), new.get(name)), (name, moment, number)
            if (found, set(contents(folder))) != (new, names):
                assert main(line.split()) == 0, (moment, number)
            assert results(folder) == new, (moment, number)
            assert set(contents(folder)) == names, (moment, number)
