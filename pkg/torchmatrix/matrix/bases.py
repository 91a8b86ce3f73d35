"""The image that a combination starts from, and the Python that it has by default."""

from functools import cache

from torchmatrix.compat import facts
from torchmatrix.compat.versions import nearest, order
from torchmatrix.matrix.combination import BaseImage

REPOSITORY = "pytorch/pytorch"


def official_base(cuda: str, torch: str, python: str, registry: str | None) -> BaseImage | None:
    """The official image of this pair, else the nearest of that CUDA, whose torch is then replaced."""
    image = _nearest_image(cuda, torch)
    if image is None:
        return None
    path = f"{REPOSITORY}:{image.tag}"
    serves = (image.torch, image.python) == (torch, python)
    return BaseImage(f"docker.io/{path}", f"{registry or 'docker.io'}/{path}", image.python, serves)


@cache
def default_python(cuda: str, torch: str) -> str:
    image = facts.images().get((torch, cuda))
    by_torch = {image.torch: image.python for image in facts.images().values() if image.python}
    python = (image and image.python) or by_torch[nearest(torch, by_torch)]
    release = facts.releases().get(torch)
    if release is None:
        return python
    return min(max(python, release.python_min, key=order), release.python_max or python, key=order)


@cache
def _nearest_image(cuda: str, torch: str) -> facts.Image | None:
    by_torch = {image.torch: image for image in facts.images().values() if image.cuda == cuda}
    return by_torch[nearest(torch, by_torch)] if by_torch else None
