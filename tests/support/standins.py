"""Stand-ins for the official images, made from Debian, conda-forge and PyPI. They need root and mmdebstrap.

Each has its family's layout and traps. They are not the official images, and prove only that much.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from support.programs import from_conda_forge, installed
from torchmatrix.cache import cache_folder, cached_folder, locked
from torchmatrix.engines.cuda_home import link_cuda_home
from torchmatrix.network import conda_channel, host_variables
from torchmatrix.packages.pypi import run_uv
from torchmatrix.packages.recipe import toolchain_requests

# Neither `import torch` nor a build opens these, and they are a third of the size.
_UNUSED = ("triton", "nvidia/cudnn/lib/libcudnn_*", "nvidia/*/lib/libcusolverMg*", "nvidia/*/lib/*.alt.so*")


@dataclass(frozen=True)
class StandIn:
    name: str
    suite: str
    cuda: str
    torch: str
    python: str
    prefix: str | None
    """Where conda-forge's Python goes. None: Debian's own."""

    @property
    def tag(self):
        return f"localhost/stand-in:{self.name}"


CONDA = StandIn("conda", "bookworm", "12.4", "2.6.0", "3.11", "/opt/conda")
# nvcc 11.7 is in neither Debian nor conda-forge, so this one has Debian's 11.8.
CUDA_11 = StandIn("cuda-11", "bookworm", "11.8", "2.0.1", "3.10", "/opt/conda")
# No Debian release has Python 3.12, so this one's /usr/bin/python3 is conda-forge's, marked as PEP 668 says.
SYSTEM = StandIn("system", "trixie", "13.0", "2.11.0", "3.12", "/usr/lib/stand-in")
# This one has what a distribution's Python really brings: dist-packages, split headers and no ensurepip.
DEBIAN = StandIn("debian", "trixie", "13.0", "2.11.0", "3.13", None)


def stand_in(engine, kind):
    """The image's tag. It is made once, and stays in the engine."""
    installed(engine)
    with locked(Path("/", engine, kind.tag)):
        if subprocess.run([engine, "image", "inspect", kind.tag], capture_output=True).returncode:
            with tempfile.TemporaryDirectory(dir=cache_folder("sources")) as folder:
                _import(engine, kind, _fill(Path(folder), kind))
    return kind.tag


def debian_root(suite, *packages):
    """A tar of a minimal Debian."""

    def bootstrap(folder):
        include = [f"--include={','.join(packages)}"] if packages else []
        subprocess.run(
            [
                installed("mmdebstrap"),
                "--quiet",
                "--variant=apt",
                "--dpkgopt=force-unsafe-io",
                *include,
                suite,
                folder / "root.tar",
            ],
            check=True,
        )

    return cached_folder("sources", "-".join(["debian", suite, *packages]), bootstrap) / "root.tar"


def _fill(root, kind):
    packages = () if kind.prefix else ("python3", "python3-pip", "libpython3-dev")
    subprocess.run(["tar", "-xf", debian_root(kind.suite, *packages), "-C", root], check=True)
    site = _python(root, kind) if kind.prefix else root / f"usr/local/lib/python{kind.python}/dist-packages"
    target = ["--target", str(site), "--python", sys.executable, "--python-version", kind.python]
    assert run_uv(["pip", "install", *target, f"torch=={kind.torch}"], print, root).code == 0
    for path in [path for pattern in _UNUSED for path in site.glob(pattern)]:
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    _toolkit(root, kind, site)
    (root / "etc/apt/sources.list.d/cuda.list").write_text("deb http://127.0.0.1:9/retired /\n")
    _script(root / "entrypoint.sh", 'echo "== CUDA =="; exec "$@"')
    return root


def _conda_prefix(root, place, *specs):
    prefix = root / place.lstrip("/")
    create = [from_conda_forge("micromamba") / "bin/micromamba", "create", "--quiet", "--yes", "--no-rc", "--no-pyc"]
    places = ["-r", cache_folder("downloads/micromamba"), "-p", prefix, "--relocate-prefix", place]
    subprocess.run([*create, *places, "-c", conda_channel(), *specs], env=host_variables(), check=True)
    return prefix


def _python(root, kind):
    prefix = _conda_prefix(root, kind.prefix, f"python={kind.python}", "pip")
    if kind.prefix == "/opt/conda":
        (prefix / "compiler_compat/ld").unlink()
        _script(prefix / "compiler_compat/ld", "echo 'this old linker must not be used' >&2; exit 1")
    else:
        (root / "usr/bin/python3").symlink_to(f"{kind.prefix}/bin/python3")
        (prefix / f"lib/python{kind.python}/EXTERNALLY-MANAGED").write_text("[externally-managed]\n")
    return prefix / f"lib/python{kind.python}/site-packages"


def _toolkit(root, kind, site):
    parts = root / "usr/local/cuda-parts"
    if kind is CUDA_11:
        toolkit = cached_folder("sources", "debian-cuda-11.8", _debians_toolkit)
    else:
        toolkit = from_conda_forge(*toolchain_requests(kind.cuda, 11)["cuda"].specs)
    subprocess.run(["cp", "-al", toolkit, parts], check=True)
    link_cuda_home(root / "usr/local/cuda", parts, [site])
    for link in [*root.glob("usr/local/cuda/*"), *root.glob("usr/local/cuda/*/*")]:
        if link.is_symlink() and (target := os.readlink(link)).startswith(str(root)):
            link.unlink()
            link.symlink_to(target.removeprefix(str(root)))


def _debians_toolkit(folder):
    """Debian spreads it over /usr. This gathers it in conda-forge's layout."""
    packages = "nvidia-cuda-toolkit nvidia-cuda-dev libcudart11.0 libthrust-dev libcub-dev libcu++-dev"
    with tempfile.TemporaryDirectory(dir=folder) as name:
        fetch = f'--extract-hook=cd {name} && APT_CONFIG="$MMDEBSTRAP_APT_CONFIG" apt-get -qq download {packages}'
        options = ["--quiet", "--variant=extract", "--components=main,non-free", fetch]
        subprocess.run([installed("mmdebstrap"), *options, "bookworm", os.devnull], check=True)
        script = """
            for package in *.deb; do dpkg -x "$package" .; done
            own=usr/lib/nvidia-cuda-toolkit target=../targets/x86_64-linux
            mkdir -p ../bin ../nvvm/bin $target/lib
            mv $own/bin/cicc ../nvvm/bin && mv $own/libdevice ../nvvm && mv usr/include $target
            rm usr/bin/nvcc && mv usr/bin/* $own/bin/nvcc $own/bin/crt ../bin
            mv usr/lib/*/libcudart* usr/lib/*/libcudadevrt.a usr/lib/*/stubs $target/lib
        """
        subprocess.run(["sh", "-ec", script], cwd=name, check=True)
    (folder / "bin/nvcc.profile").write_text(
        "TOP = /usr/local/cuda\nNVVMIR_LIBRARY_DIR = $(TOP)/nvvm/libdevice\nPATH += $(TOP)/nvvm/bin:$(_HERE_):\n"
        'INCLUDES += "-I$(TOP)/include" $(_SPACE_)\nLIBRARIES =+ $(_SPACE_) "-L$(TOP)/lib64/stubs" "-L$(TOP)/lib64"\n'
    )


def _script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


def _import(engine, kind, root):
    root.chmod(0o755)
    path = (
        "/opt/conda/bin:" * (kind.prefix == "/opt/conda")
        + "/usr/local/cuda/bin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
    )
    changes = ["--change", f"ENV PATH={path}", "--change", 'ENTRYPOINT ["/entrypoint.sh"]']
    with subprocess.Popen(["tar", "-cf", "-", "-C", root, "."], stdout=subprocess.PIPE) as tar:
        subprocess.run([engine, "import", *changes, "-", kind.tag], stdin=tar.stdout, check=True)
    assert tar.returncode == 0


def hollow(tag, marker, torch="2.6.0"):
    """A small image with Debian's real Python, under PEP 668, whose torch and nvcc only say their versions.

    The Dockerfiles build on it, so it serves to test registries, daemons and layers. Nothing can be compiled for a GPU.
    """
    base = "localhost/stand-in:debian-python"
    with locked(Path("/", base)):
        if subprocess.run(["docker", "image", "inspect", base], capture_output=True).returncode:
            subprocess.run(["docker", "import", debian_root("bookworm", "python3", "python3-pip"), base], check=True)
    site = "/usr/local/lib/python3.11/dist-packages"
    script = f"""
        mkdir -p /usr/local/cuda/bin {site}
        printf '#!/bin/sh\\necho "Cuda compilation tools, release 12.4, V12.4.131"\\n' > /usr/local/cuda/bin/nvcc
        chmod +x /usr/local/cuda/bin/nvcc
        printf '__version__ = "{torch}"\\nclass version: cuda = "12.4"\\n' > {site}/torch.py
        echo 'deb http://127.0.0.1:9/retired /' > /etc/apt/sources.list.d/cuda.list
        echo {marker} > /marker
    """
    container = f"hollow-{os.urandom(4).hex()}"
    subprocess.run(["docker", "run", "--network=none", "--name", container, base, "sh", "-ec", script], check=True)
    subprocess.run(["docker", "commit", container, tag], check=True, capture_output=True)
    subprocess.run(["docker", "rm", container], check=True, capture_output=True)
    return tag


def hollow_and_old():
    """Like `hollow`, but with the Python 3.7 and conda 4.10 of the torch 1.9.0 image."""
    with tempfile.TemporaryDirectory(dir=cache_folder("sources")) as folder:
        root = Path(folder)
        subprocess.run(["tar", "-xf", debian_root("bookworm"), "-C", root], check=True)
        prefix = _conda_prefix(root, "/opt/conda", "python=3.7", "conda=4.10", "pip=21.0")
        (prefix / "lib/python3.7/site-packages/torch.py").write_text(
            '__version__ = "1.9.0"\nclass version: cuda = "10.2"\n'
        )
        (root / "usr/local/cuda/bin").mkdir(parents=True)
        _script(root / "usr/local/cuda/bin/nvcc", "echo 'Cuda compilation tools, release 10.2, V10.2.89'")
        _script(root / "entrypoint.sh", 'exec "$@"')
        _import("docker", kind := StandIn("old", "bookworm", "10.2", "1.9.0", "3.7", "/opt/conda"), root)
    return kind.tag
