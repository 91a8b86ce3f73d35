"""Results as Markdown, JSON and a chart."""

from __future__ import annotations

import json
import sys
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from .measure import OURS, Ceilings, Result


def heading(ceilings: Ceilings) -> str:
    return (
        f"{ceilings.gpu}, torch {ceilings.torch}. Floors take a copy's {ceilings.bytes_per_ms / 1e9:.2f} TB/s "
        f"and {ceilings.instructions_per_ms / 1e9:.1f} T fp32 instructions/s.\n"
    )


def table(result: Result) -> str:
    lines = [
        f"### {result.title}\n",
        "| | forward, ms | with backward, ms | spread | times ours | times the floor | peak MiB | errors |",
        "|---|--:|--:|--:|--:|--:|--:|---|",
    ]
    for name, row in result.rows.items():
        lines.append(
            f"| {name} | {row.forward_ms:.3f} | {row.total_ms:.3f} | {row.spread:.1%} "
            f"| {row.total_ms / result.rows[OURS].total_ms:.2f} | {row.total_ms / result.floor_ms:.2f} "
            f"| {row.peak_mib:.0f} | {', '.join(f'{error:.0e}' for error in row.errors)} |"
        )
    lines += [f"| {name} | | did not run | | | | | {reason} |" for name, reason in result.absent.items()]
    kernels = ", ".join(f"`{name}` {ms:.3f}" for name, ms in result.kernels_ms.items())
    return "\n".join([*lines, f"\nFloor: {result.floor_ms:.3f} ms. Our kernels, ms: {kernels}.\n"])


def chart(path: Path, ceilings: Ceilings, results: Sequence[Result]) -> None:
    from matplotlib.figure import Figure

    columns = min(len(results), 2)
    rows = -(-len(results) // columns)
    figure = Figure(figsize=(5.5 * columns, 0.5 + 1.45 * rows), layout="constrained")
    figure.suptitle(f"Forward plus backward on an {ceilings.gpu}, ms. The dotted line is the floor.")
    for index, result in enumerate(results):
        axes = figure.add_subplot(rows, columns, index + 1)
        names = [name.replace(", ", ",\n") for name in result.rows]
        colours = ["#d9480f" if name == OURS else "#adb5bd" for name in result.rows]
        bars = axes.barh(names, [row.total_ms for row in result.rows.values()], color=colours)
        axes.bar_label(bars, fmt="%.2f", padding=3)
        axes.axvline(result.floor_ms, color="black", linestyle=":")
        axes.set_title(result.title, loc="left", fontsize=10)
        axes.invert_yaxis()
        axes.margins(x=0.12)
        axes.set_xticks([])
        axes.tick_params(length=0, labelsize=8)
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    figure.savefig(path, dpi=100)


def write(folder: Path, ceilings: Ceilings, results: Sequence[Result]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    document = {**asdict(ceilings), "results": [asdict(result) for result in results]}
    (folder / "operators.json").write_text(json.dumps(document, indent=2) + "\n")
    (folder / "operators.md").write_text("\n".join([heading(ceilings), *map(table, results)]))
    try:
        chart(folder / "operators.png", ceilings, results)
    except ImportError:
        print("No chart was drawn: install matplotlib for operators.png.", file=sys.stderr)
