"""One solve or one install with rattler, as a program: `python -m torchmatrix.packages.rattler_job JSON`."""

import asyncio
import json
import os
import sys
from pathlib import Path
from typing import Any

import rattler
from rattler.package import BuildString

from torchmatrix.host.network import conda_channel
from torchmatrix.packages.conda import split_file_name

# These virtual packages, with a request's glibc, describe the oldest machine that an environment must run on.
_MACHINE = {"__linux": "3.10", "__unix": "0"}


async def solve(job: dict[str, Any]) -> None:
    gateway = rattler.Gateway(Path(job["cache"], "repodata"), client=rattler.Client.default_client())
    channels = [rattler.Channel(conda_channel())]
    names = [split_file_name(file)[0] for file in job["pins"]]
    listed = await gateway.query(channels, ["linux-64", "noarch"], names, recursive=False) if names else []
    records = await rattler.solve(
        channels,
        job["solve"],
        gateway=gateway,
        platforms=["linux-64", "noarch"],
        locked_packages=[record for subdir in listed for record in subdir if _file(record) in job["pins"]],
        virtual_packages=[
            rattler.GenericVirtualPackage(rattler.PackageName(name), rattler.Version(version), BuildString("0"))
            for name, version in {**_MACHINE, "__glibc": job["glibc"]}.items()
        ],
    )
    pins = {}
    for record in sorted(records, key=lambda record: record.file_name):
        if record.sha256 is None:
            raise ValueError(f"the channel gives no SHA-256 for {record.file_name}")
        pins[_file(record)] = record.sha256.hex()
    Path(job["answer"]).write_text(json.dumps(pins))


async def install(job: dict[str, Any]) -> None:
    channel = rattler.Channel(conda_channel()).base_url.rstrip("/")
    records = []
    for file, sha256 in job["pins"].items():
        subdir, _, file_name = file.partition("/")
        name, version, build = split_file_name(file)
        package = rattler.PackageRecord(name, version, BuildString(build), 0, subdir, sha256=bytes.fromhex(sha256))
        records.append(rattler.RepoDataRecord(package, file_name, f"{channel}/{file}", channel))
    cache = Path(job["cache"], "packages")
    await rattler.install(records, job["prefix"], cache, show_progress=False, client=rattler.Client.default_client())


def _file(record: rattler.RepoDataRecord) -> str:
    return f"{record.subdir}/{record.file_name}"


def main() -> None:
    job = json.loads(sys.argv[1])
    code = 0
    try:
        asyncio.run(solve(job) if "solve" in job else install(job))
    except Exception as error:
        print(error, flush=True)
        code = 1
    # rattler's threads can crash an interpreter that is shutting down.
    os._exit(code)


if __name__ == "__main__":
    main()
