"""The command line of Docker or Podman, and the few places where they differ."""

import json
import os
import re
import shutil
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from torchmatrix.errors import MachineLacks
from torchmatrix.host import process
from torchmatrix.host.process import Finished, Log
from torchmatrix.inside.shared.resources import Resources

LABEL = "org.torchmatrix"
_PATIENCE = 30


@dataclass(frozen=True)
class Client:
    name: str
    info: dict[str, Any]

    @classmethod
    def connect(cls, name: str) -> "Client":
        if shutil.which(name) is None:
            raise MachineLacks(f"{name} is not installed", "Install it, or use `--engine local`.")
        finished, info = _json([name, "info", "--format", "{{json .}}"])
        if info and name == "docker" and "host" in info:
            raise MachineLacks("docker is Podman under another name", "Use `--engine podman`.")
        if finished.code or not info or info.get("ServerErrors"):
            reason = "; ".join((info or {}).get("ServerErrors") or finished.tail.splitlines()[-1:]) or "no answer"
            raise MachineLacks(f"{name} does not answer: {reason}", "Start it, or use `--engine local`.")
        return cls(name, info)

    def run(self, *arguments: str, log: Log = process.discard) -> Finished:
        return process.run([self.name, *arguments], log)

    def inspect_image(self, reference: str) -> dict[str, Any] | None:
        finished, images = _json([self.name, "image", "inspect", reference])
        return dict(images[0]) if finished.code == 0 and images else None

    def labelled_images(self, label: str) -> list[str]:
        ids: list[str] = []
        self.run("images", "--quiet", "--no-trunc", "--filter", f"label={label}", log=ids.append)
        return [name for name in dict.fromkeys(ids) if name.startswith("sha256:")]

    def check_alive(self) -> None:
        """Raise if the engine has stopped. Called after a failure, so that a step is not blamed for that."""
        try:
            self.connect(self.name)
        except MachineLacks as error:
            fix = "Start it and run this again; finished wheels are kept."
            raise MachineLacks(f"{self.name} stopped in the middle of the work", fix) from error

    @property
    def resources(self) -> Resources:
        host = self.info.get("host", {})
        return Resources(host.get("cpus") or self.info["NCPU"], host.get("memTotal") or self.info["MemTotal"])

    @property
    def is_remote(self) -> bool:
        address = os.environ.get("DOCKER_HOST" if self.name == "docker" else "CONTAINER_HOST", "")
        return bool(address) and not address.startswith("unix:")

    @property
    def storage(self) -> Path | None:
        """Where images are kept, if that is on this machine."""
        root = self.info.get("DockerRootDir") or self.info.get("store", {}).get("graphRoot")
        return Path(root) if root and not self.is_remote else None

    @property
    def gpu_flags(self) -> list[str]:
        if self.name == "docker":
            return ["--gpus", "all"]
        return ["--device", "nvidia.com/gpu=all", "--security-opt=label=disable"]

    @property
    def user_flags(self) -> list[str]:
        """The flags that make files written to a mount belong to the calling user."""
        if self.info.get("host", {}).get("security", {}).get("rootless"):
            return ["--userns", "keep-id"]
        if "name=rootless" in (self.info.get("SecurityOptions") or []):
            return []
        return ["--user", f"{os.getuid()}:{os.getgid()}"]

    @cached_property
    def default_network(self) -> str | None:
        """`host` for a Docker daemon without a bridge, which has no other network. Otherwise None."""
        if self.name == "docker" and self.run("network", "inspect", "bridge").code:
            return "host"
        return None

    def builder(self, log: Log) -> list[str]:
        """The command that builds an image with secrets."""
        if self.name == "podman":
            return ["podman", "build", "--pull-never"]
        version = re.search(r"version ([0-9]+)", self.run("--version").tail)
        if (version and int(version[1]) < 23) or self.run("buildx", "version").code == 0:
            # A builder that the user chose may not see local images; the daemon's own does.
            context = self.run("context", "show")
            own = ["env", "DOCKER_BUILDKIT=1", f"BUILDX_BUILDER={context.tail if context.code == 0 else 'default'}"]
            return [*own, "docker", "build", "--progress", "plain"]
        # From version 23, BuildKit needs the buildx plug-in, which Debian and Ubuntu package separately.
        from torchmatrix.packages.conda import conda_prefix
        from torchmatrix.packages.pinning import remembered_pins
        from torchmatrix.packages.recipe import CondaRequest

        prefix = conda_prefix("buildx", remembered_pins(CondaRequest(("docker-buildx",)), {}), log)
        return [str(prefix / "bin/docker-buildx"), "build", "--progress", "plain", "--provenance=false"]


def _json(argv: list[str]) -> tuple[Finished, Any]:
    with TemporaryFile() as output:
        finished = process.run(argv, stdout=output, timeout=_PATIENCE)
        output.seek(0)
        try:
            return finished, json.load(output)
        except ValueError:
            return finished, None
