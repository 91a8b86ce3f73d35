"""Fits an image with a hash grid and a fused MLP, and saves the fit at several steps beside the original.

Needs Pillow, and scikit-image for the default picture, NASA's public-domain portrait of Eileen Collins.
"""

from __future__ import annotations

import argparse
import time
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageDraw
from torch import Tensor

import torchmatrix_ops as ops


def load(path: Path | None) -> Tensor:
    if path is None:
        from skimage.data import astronaut

        return torch.tensor(astronaut()) / 255
    return torch.tensor(np.asarray(Image.open(path).convert("RGB"))) / 255


def panel(image: Tensor, caption: str) -> Image.Image:
    picture = Image.fromarray((image * 255).round().byte().cpu().numpy())
    size = max(picture.height // 20, 10)
    ImageDraw.Draw(picture).text(
        (size // 2, size // 2), caption, "white", font_size=size, stroke_width=2, stroke_fill="black"
    )
    return picture


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image", nargs="?", type=Path)
    parser.add_argument("--out", type=Path, default=Path("fit.jpg"))
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("--device", default="cuda")
    arguments = parser.parse_args()

    image = load(arguments.image).to(arguments.device)
    height, width, _ = image.shape
    centres = [(2 * torch.arange(size, device=image.device) + 1) / size - 1 for size in (height, width)]
    points, colours = torch.cartesian_prod(*centres), image.view(-1, 3)

    torch.manual_seed(0)
    grid = ops.HashGrid(input_dim=2, log2_hashmap_size=14, desired_resolution=max(height, width, 16))
    model = torch.nn.Sequential(grid, ops.FusedMLP(grid.output_dim, 3)).to(image.device)
    optimiser = torch.optim.Adam(model.parameters(), lr=1e-2, betas=(0.9, 0.99), eps=1e-15)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, arguments.steps)
    print(f"{sum(parameter.numel() for parameter in model.parameters())} parameters for {image.numel()} values")

    def predict(points: Tensor) -> Tensor:
        with torch.autocast(image.device.type, torch.float16):
            return model(points).float()

    panels, start = [], time.perf_counter()
    for step in range(1, arguments.steps + 1):
        batch = torch.randint(len(points), (2**16,), device=image.device)
        optimiser.zero_grad()
        # A sum, not a mean: Adam ignores the scale, and fp16 gradients would otherwise underflow.
        (predict(points[batch]) - colours[batch]).square().sum().backward()
        optimiser.step()
        schedule.step()
        if step in (arguments.steps // 100, arguments.steps):
            fit = predict(points).detach().clamp(0, 1).view_as(image)
            caption = f"step {step}: {-10 * (fit - image).square().mean().log10():.1f} dB"
            print(f"{caption} PSNR after {time.perf_counter() - start:.1f} s")
            panels.append(panel(fit, caption))
    Image.fromarray(np.hstack([*panels, panel(image, "original")])).save(arguments.out, quality=90)
    print(f"Wrote {arguments.out}")


if __name__ == "__main__":
    main()
