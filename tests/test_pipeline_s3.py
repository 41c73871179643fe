"""Object storage, on a real S3 server: SeaweedFS, if its `weed` is on the PATH."""

import json
import shutil
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from itertools import compress
from unittest.mock import Mock

import fsspec
import pytest
from botocore.exceptions import NoCredentialsError
from support.cluster import When
from support.runs import SMALL, Log, contents

import tile_segment
from tile_segment.storage import files
from tile_segment.storage.scans import scene
from tile_segment.storage.work import locks
from tile_segment.storage.work.directory import LOCK, is_in_use, open_work

pytestmark = pytest.mark.skipif(not shutil.which("weed"), reason="needs SeaweedFS")


def free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


@pytest.fixture(scope="module", autouse=True)
def bucket(tmp_path_factory):
    folder = tmp_path_factory.mktemp("seaweed")
    names = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    options = "-dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -s3 -s3.port.iceberg=0 -volume.max=20"
    options += " -master.volumeSizeLimitMB=64 -master.peers=none -filer.localSocket=filer.sock -s3.localSocket=s3.sock"
    command = ["weed", "server", *options.split(), *(f"-{name}={port}" for name, port in ports.items())]
    environment = {
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "dummy",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{ports['s3.port']}",
        "AWS_DEFAULT_REGION": "us-east-1",
        "NO_PROXY": "127.0.0.1",
        "no_proxy": "127.0.0.1",
    }
    with pytest.MonkeyPatch.context() as patch, ExitStack() as stack:
        for name, value in environment.items():
            patch.setenv(name, value)
        patch.setitem(fsspec.config.conf, "s3", {"endpoint_url": environment["AWS_ENDPOINT_URL"]})
        stack.callback((server := stack.enter_context(subprocess.Popen(command, cwd=folder))).kill)
        for _ in range(600):
            with suppress(OSError), socket.create_connection(("127.0.0.1", ports["s3.port"])):
                break
            assert server.poll() is None
            time.sleep(0.2)
        files.make_folder("s3://scans")
        yield


@pytest.fixture(scope="module")
def undisturbed(bucket, tmp_path_factory, yard, write_scan):
    scan = write_scan(tmp_path_factory.mktemp("s3") / "yard.laz", yard.xyz)
    files.write_bytes("s3://scans/in/yard.laz", scan.read_bytes())
    return contents(tile_segment.segment(scan, **SMALL).outputs[0])


def fail():
    raise ConnectionError


def test_a_cluster_continues_a_run_that_is_all_in_s3(undisturbed, client, join, command):
    with pytest.raises(ConnectionError):
        tile_segment.segment("s3://scans/in", "s3://scans/out/", reporter=When("merge", fail), workers=1, **SMALL)
    assert json.loads(command("status", "s3://scans/out", "--json").out)["state"] == "interrupted"
    join("worker")
    result = tile_segment.segment(
        "s3://scans/in/*.laz", "s3://scans/out/", client=client, reporter=(log := Log()), **SMALL
    )
    assert 0 < log.kept["merge"] < 1
    assert (files.read_bytes(result.outputs[0]), files.read_bytes(result.table)) == undisturbed
    fs, _ = files.locate("s3://scans")
    assert fs.find("scans/out") == ["scans/out/instances.html", "scans/out/instances.parquet", "scans/out/yard.laz"]


def test_a_remote_output_continues_from_a_local_work_directory(tmp_path, monkeypatch, yard, write_scan):
    monkeypatch.setattr(scene, "RANGE_POINTS", 4000)
    scan, options = write_scan(tmp_path / "yard.las", yard.xyz[::2]), {"work": tmp_path / "work"}
    with pytest.raises(tile_segment.TileSegmentError):
        tile_segment.segment(scan, "s3://scans/one.las", reporter=When("write", fail, share=0.5), **options)
    tile_segment.segment(scan, "s3://scans/one.las", reporter=(log := Log()), **options)
    assert 0 < log.kept["write"] < 1 and not list(tmp_path.glob("work/write-*/.*"))
    assert files.read_bytes("s3://scans/one.las") == contents(tile_segment.segment(scan).outputs[0])[0]


def test_faults_of_the_store_get_one_line(monkeypatch, command):
    assert command("s3://scans/missing.laz").err == "Error: s3://scans/missing.laz does not exist. Check the path.\n"
    monkeypatch.setattr(files, "is_folder", Mock(side_effect=NoCredentialsError))
    [line] = command("s3://scans/in/yard.laz").err.splitlines()
    assert "Unable to locate credentials" in line


def test_of_runs_that_start_together_one_gets_the_lock():
    leases = [locks.Lease("s3://scans/race.lock") for _ in range(6)]
    with ThreadPoolExecutor(len(leases)) as pool:
        [winner] = compress(leases, pool.map(locks.Lease.acquire, leases))
    winner.release()


def test_a_second_run_is_refused_and_a_dead_one_does_not_block():
    with open_work("s3://scans/work"):
        assert is_in_use("s3://scans/work")
        with pytest.raises(tile_segment.TileSegmentError, match="Another run is using"), open_work("s3://scans/work"):
            pass
    assert not is_in_use("s3://scans/work")
    lease = {"owner": "dead", "renewed": time.time() - locks.LEASE_SECONDS + 1}
    files.write_bytes(f"s3://scans/work/{LOCK}", json.dumps(lease).encode())
    with open_work("s3://scans/work") as work:
        files.write_bytes(f"s3://scans/work/{LOCK}", json.dumps(lease | {"owner": "another"}).encode())
        with pytest.raises(tile_segment.TileSegmentError, match="taken over"):
            for _ in range(600):
                work.record()
                time.sleep(0.1)
