import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from distributed import Client, LocalCluster

from photoz import InputError, predict_files
from photoz.cli import main
from tests.pipeline.support import assert_same_rows, saved_shards, wait_until, write_tiles


@pytest.fixture(scope="module")
def client():
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=1, threads_per_worker=2, **loopback) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def test_a_scheduler_by_its_address(client, model_file, tiles, pdfs, output):
    arguments = [model_file, *tiles, "-o", output, "--scheduler", client.scheduler.address]
    assert main(["predict", *map(str, arguments)]) == 0
    assert_same_rows(output, pdfs)


def test_a_corrupt_tile_fails_alone(client, model_file, tiles, output):
    tiles[3].write_bytes(b"PAR1")
    with pytest.raises(InputError, match="tile-0003"):
        predict_files(model_file, tiles, output, client=client)
    assert len(saved_shards(output)) == 4


def test_a_killed_worker_loses_nothing(client, model_file, simulated, pdfs, tmp_path, output):
    tiles = write_tiles(simulated[1], tmp_path / "tiles", [20] * 100)
    (worker,) = client.run(os.getpid).values()
    with ThreadPoolExecutor() as pool:
        rows = pool.submit(predict_files, model_file, tiles, output, client=client)
        wait_until(lambda: saved_shards(output) or rows.done())
        os.kill(worker, signal.SIGKILL)
        assert len(saved_shards(output)) < len(tiles)
        assert rows.result() == 2000
    assert worker not in client.run(os.getpid).values()
    assert_same_rows(output, pdfs)
