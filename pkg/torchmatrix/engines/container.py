"""The Docker and Podman engines. Files are copied, not mounted, so the daemon may be on another machine."""

import os
import re
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from torchmatrix.engines.client import LABEL, Client
from torchmatrix.engines.dockerfile import image_parts
from torchmatrix.engines.image import Image, prepare_image
from torchmatrix.engines.protocol import Access, Base, EngineOptions, Workspace
from torchmatrix.errors import MachineLacks
from torchmatrix.host import network, process
from torchmatrix.host.process import Finished, Log
from torchmatrix.inside.shared.layout import Layout
from torchmatrix.inside.shared.resources import Resources
from torchmatrix.packages.recipe import Recipe, Request

_WORK = "/tmp/torchmatrix"
# The image sets PYTORCH_NVCC for a plain `docker run`. Here it would make torch bypass the compiler wrapper.
_OWN = ("env", "-u", "PYTORCH_NVCC")
_TOOLKIT_FIX = "A container needs the NVIDIA Container Toolkit, and with Podman `nvidia-ctk cdi generate` too."
_LAYOUT = Layout(
    python="/opt/torchmatrix/venv/bin/python",
    compilers="/opt/torchmatrix/compilers",
    libstdcxx="/opt/torchmatrix/libstdcxx",
    utilities="/opt/torchmatrix/utilities",
    cuda_home="/usr/local/cuda",
)


@dataclass(frozen=True)
class ContainerEngine:
    client: Client
    options: EngineOptions

    @property
    def name(self) -> str:
        return self.client.name

    def resources(self) -> Resources:
        return self.client.resources

    def requests(self, recipe: Recipe) -> dict[str, Request]:
        return recipe.requests_of(image_parts(recipe))

    def prepare(self, recipe: Recipe, log: Log) -> "ContainerEnvironment":
        return ContainerEnvironment(self.client, prepare_image(self.client, recipe, self.options, log), self.options)


@dataclass(frozen=True)
class ContainerEnvironment:
    client: Client
    image: Image
    options: EngineOptions
    layout: Layout = _LAYOUT

    @property
    def engine(self) -> str:
        return self.client.name

    @property
    def base(self) -> Base:
        return self.image.base

    @cached_property
    def _gpu_trial(self) -> Finished:
        """The result of starting an empty container with GPUs, which fails if the engine cannot pass them."""
        return self.client.run("run", "--rm", "--network=none", *self.client.gpu_flags, self.image.tag, "true")

    @property
    def old_driver(self) -> str | None:
        """What to tell the user if NVIDIA's runtime refused the image over its NVIDIA_REQUIRE_CUDA."""
        if wanted := re.search(r"unsatisfied condition: cuda ?>= ?([0-9]+\.[0-9]+)", self._gpu_trial.tail):
            return (
                f"The NVIDIA driver is too old: this image asks for one for CUDA {wanted[1]}. "
                "Update the driver, or choose a combination with an older CUDA."
            )
        return None

    @property
    def gpu_advice(self) -> str:
        """Why a container may have no GPU, and what to do about it."""
        lines = [line for line in self._gpu_trial.tail.splitlines() if line.strip() and "--help" not in line]
        said = f"{self.engine} said: {lines[-1].rstrip('.')}. " if self._gpu_trial.code and lines else ""
        return self.old_driver or said + _TOOLKIT_FIX

    @contextmanager
    def workspace(self, access: Access) -> Iterator[Workspace]:
        name = f"torchmatrix-{os.urandom(6).hex()}"
        bundle = network.ca_bundle() if access.network else None
        flags = ["--rm", "--interactive", "--name", name, "--label", f"{LABEL}=workspace", *self._flags(access)]
        # Mirrors and proxies can hold passwords, so they go by name, not on a command line that anyone can read.
        private = network.mirror_variables() if access.network else {}
        trust = network.trust_variables(f"{_WORK}/ca.pem") if bundle else {}
        flags += [*(f"--env={key}" for key in private), *(f"--env={key}={value}" for key, value in trust.items())]
        # The container lives as long as `cat` can read from this process, so not even `kill -9` leaves it running.
        keeper = subprocess.Popen(
            [self.engine, "run", *flags, self.image.tag, "sh", "-c", f"mkdir {_WORK} && echo ready && exec cat"],
            env={**os.environ, **private},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        try:
            self._await(keeper)
            container = _Container(self.client, name, access.mount)
            if bundle:
                container.copy_in(bundle, "ca.pem")
            yield container
        finally:
            with suppress(subprocess.TimeoutExpired):
                keeper.communicate(timeout=10)
            subprocess.run([self.engine, "rm", "--force", name], capture_output=True, check=False)
            keeper.kill()
            keeper.wait()

    def _flags(self, access: Access) -> list[str]:
        chosen = (self.options.setup_network or self.client.default_network) if access.network else "none"
        flags = [f"--network={chosen}"] if chosen else []
        if access.gpus:
            # DataLoader workers and NCCL outgrow the default 64 MB.
            flags += ["--shm-size=2g", *(self.client.gpu_flags if self._gpu_trial.code == 0 else [])]
        if access.mount:
            if self.client.is_remote:
                raise MachineLacks("a shell mounts this folder, which a remote daemon cannot see", "Use a local one.")
            source = str(access.mount).replace('"', '""')
            flags += ["--mount", f'type=bind,"source={source}",target=/project', *self.client.user_flags]
            flags += ["--security-opt", "label=disable"]
        return flags

    def _await(self, keeper: "subprocess.Popen[bytes]") -> None:
        assert keeper.stdout
        said = []
        for line in keeper.stdout:
            if line == b"ready\n":
                return
            said.append(line.decode(errors="replace").strip())
        self.client.check_alive()
        raise MachineLacks(
            f"cannot start a container: {' '.join(said)}", f"Check `{self.engine} run {self.image.tag}`."
        )


@dataclass(frozen=True)
class _Container:
    client: Client
    name: str
    mount: Path | None
    path: str = _WORK

    def copy_in(self, file: Path, name: str) -> None:
        with file.open("rb") as source:
            argv = [self.client.name, "exec", "--interactive", self.name, "sh", "-c", 'cat > "$0"', f"{_WORK}/{name}"]
            self._check_copy(process.run(argv, stdin=source), name)

    def run(self, argv: Sequence[str], log: Log, timeout: float | None = None) -> Finished:
        finished = process.run(
            [self.client.name, "exec", "--workdir", _WORK, self.name, *_OWN, *argv], log, timeout=timeout
        )
        if finished.code and not finished.timed_out:
            self.client.check_alive()
        return finished

    def attach(self, argv: Sequence[str]) -> int:
        terminal = ["--tty", "--env", "TERM"] if sys.stdin.isatty() and sys.stdout.isatty() else []
        folder = "/project" if self.mount else _WORK
        return process.run_attached(
            [self.client.name, "exec", "-i", *terminal, "--workdir", folder, self.name, *_OWN, *argv]
        )

    def copy_out(self, name: str, file: Path) -> None:
        with file.open("wb") as target:
            argv = [self.client.name, "exec", self.name, "cat", f"{_WORK}/{name}"]
            self._check_copy(process.run(argv, stdout=target), name)

    def _check_copy(self, finished: Finished, name: str) -> None:
        if finished.code:
            self.client.check_alive()
            raise MachineLacks(f"cannot copy {name}: {finished.tail}", "Check the free disk here and at the engine.")
