"""From a recipe to an image: pull the base, check its digest, build the Dockerfile."""

import hashlib
import math
import re
import shlex
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from torchmatrix.engines.client import LABEL, Client
from torchmatrix.engines.dockerfile import base_reference, render
from torchmatrix.engines.protocol import Base, BaseUnavailable, EngineOptions
from torchmatrix.errors import CheckFailed, MachineLacks, TorchmatrixError
from torchmatrix.files.atomic import fingerprint
from torchmatrix.host import network, process
from torchmatrix.host.cache import cache_root, locked, scratch_folder
from torchmatrix.host.disk import shortage
from torchmatrix.host.failures import tells_of_full_disk
from torchmatrix.host.process import Log
from torchmatrix.packages.recipe import Recipe
from torchmatrix.packages.registry import download_size

_LARGEST_GIGABYTES = 30
_UNPACKED = 3
"""An estimate of the room that a pull takes for each byte: layers double when they are unpacked beside the download."""
_WRONG_DIGEST = re.compile(r"manifest unknown|manifest for .* not found|: not found|verification failed|digest did not")


@dataclass(frozen=True)
class Image:
    tag: str
    base: Base


def prepare_image(client: Client, recipe: Recipe, options: EngineOptions, log: Log) -> Image:
    dockerfile = render(recipe)
    reference = options.base_image or base_reference(recipe)
    # A mirror of the base holds the same bytes, so its address is in neither the tag nor the records.
    name = options.base_image or recipe.combination.image.name
    version = f"{recipe.combination.id}-{fingerprint([dockerfile, name])[:12]}"
    tag = f"localhost/torchmatrix:{version}"
    shared = options.image_cache and f"{options.image_cache}:{version}"
    with locked(cache_root() / client.name / version):
        if shared and options.pull != "never" and not client.inspect_image(tag):
            pulled = client.run("pull", shared, log=log).code == 0
            log(f"{shared} is {'reused' if pulled else 'not there to reuse'}")
            if pulled:
                client.run("tag", shared, tag)
        labels = _labels(client.inspect_image(tag))
        present = client.inspect_image(reference)
        if not labels or options.pull == "always" or (present and _id(present) != labels[f"{LABEL}.base-id"]):
            base = _pull_base(client, reference, present, options, log)
            labels = {f"{LABEL}.base-id": _id(base), f"{LABEL}.base-digest": _digest(base, reference), LABEL: "image"}
            _build(client, dockerfile, reference, tag, labels, options, log)
        if shared and options.push_images:
            client.run("tag", tag, shared)
            if (pushed := client.run("push", shared, log=log)).code:
                raise MachineLacks(f"cannot push {shared}: {_last(pushed.tail)}", f"Run `{client.name} login`.")
    sha256 = hashlib.sha256(dockerfile.encode()).hexdigest()
    return Image(tag, Base(name, labels[f"{LABEL}.base-id"], labels[f"{LABEL}.base-digest"] or None, sha256))


def _pull_base(
    client: Client, reference: str, present: dict[str, Any] | None, options: EngineOptions, log: Log
) -> dict[str, Any]:
    if present and options.pull != "always":
        return present
    name, _, digest = reference.partition("@")
    relock = "If you trust the image that the tag now names, run `torchmatrix lock --upgrade`."
    if options.pull == "never":
        if digest and client.inspect_image(name):
            raise CheckFailed(f"{name} on this machine does not have the pinned digest {digest}", relock)
        raise BaseUnavailable(f"{name} is not on this machine, and --pull is never", "Pull it, or use --base-image.")
    if client.storage and (lack := lack_of_room(client.storage, reference)):
        raise BaseUnavailable(f"{name} {lack}", f"Free some with `torchmatrix clean` or `{client.name} system prune`.")
    log(f"pulling {reference}")
    pulled = client.run("pull", reference, log=log)
    image = client.inspect_image(reference)
    if pulled.code == 0 and image:
        return image
    if digest and _WRONG_DIGEST.search(pulled.tail):
        raise CheckFailed(f"the registry has no {name} with the pinned digest {digest}", relock)
    client.check_alive()
    if tells_of_full_disk(pulled.tail):
        raise BaseUnavailable((full := _full_disk(client)).cause, full.fix, place=full.place)
    fix = "Check the network and the name, or set `registry` in the matrix to a mirror."
    raise BaseUnavailable(f"cannot pull {name}: {_last(pulled.tail)}", fix)


def lack_of_room(storage: Path, reference: str) -> str | None:
    """The registry is asked only if the disk is short for the largest images. If it does not say, the pull decides."""
    if shortage(storage, _LARGEST_GIGABYTES):
        with suppress(MachineLacks):
            return shortage(storage, math.ceil(_UNPACKED * download_size(reference) / 10**9))
    return None


def _build(
    client: Client, dockerfile: str, base: str, tag: str, labels: dict[str, str], options: EngineOptions, log: Log
) -> None:
    with scratch_folder() as scratch:
        context = scratch / "context"
        context.mkdir()
        (context / "Dockerfile").write_text(dockerfile)
        variables = network.mirror_variables()
        (scratch / "mirrors").write_text(
            "".join(f"export {n}={shlex.quote(value)}\n" for n, value in variables.items())
        )
        arguments = ["--tag", tag, "--build-arg", f"BASE_IMAGE={base}", "--secret", f"id=mirrors,src={scratch}/mirrors"]
        if bundle := network.ca_bundle():
            arguments += ["--secret", f"id=ca,src={bundle}"]
        if setup_network := options.setup_network or client.default_network:
            arguments += ["--network", setup_network]
        arguments += [f"--label={name}={value}" for name, value in labels.items()]
        finished = process.run([*client.builder(log), *arguments, context], log)
    if finished.code:
        client.check_alive()
        raise _build_failure(finished.tail, base, client)


def _build_failure(output: str, base: str, client: Client) -> TorchmatrixError:
    if wrong := re.search(r"(?:AssertionError: |^[#0-9. ]*)(wanted (?:Python|nvcc) [^$%\n]*)$", output, re.MULTILINE):
        return CheckFailed(
            f"{base} is not the image for this combination: {wrong[1]}", "Check `image` or --base-image."
        )
    if re.search(r"DO NOT MATCH THE HASHES|hash mismatch|No candidates were found for .*sha256", output):
        fix = "The mirror or matrix.lock has been changed. If you trust the mirror, run `torchmatrix lock --upgrade`."
        return CheckFailed("a package of the image does not have its pinned hash", fix)
    if tells_of_full_disk(output):
        return _full_disk(client)
    # The engine's own last line repeats the whole step; the cause comes before it.
    errors = re.findall(
        r"^[#0-9. ]*((?:[\w.]*(?:Error|Exception)|ERROR|E): (?!failed to|building at|process ).*)", output, re.M
    )
    fix = "If it could not download, try `--setup-network host`, or name mirrors as docs/engines.md describes."
    return MachineLacks(f"cannot build the image: {errors[-1] if errors else _last(output)}", fix)


def _full_disk(client: Client) -> MachineLacks:
    fix = f"Free some with `torchmatrix clean --all` or `{client.name} system prune`."
    return MachineLacks("the engine's disk is full", fix, place=str(client.storage or client.name))


def _labels(image: dict[str, Any] | None) -> dict[str, str]:
    return dict(image["Config"].get("Labels") or {}) if image else {}


def _id(image: dict[str, Any]) -> str:
    return "sha256:" + str(image["Id"]).removeprefix("sha256:")


def _digest(image: dict[str, Any], reference: str) -> str:
    known = [reference, *(image.get("RepoDigests") or [])]
    return next((str(name).partition("@")[2] for name in known if "@" in name), "")


def _last(output: str) -> str:
    return output.rpartition("\n")[2][:400]
