"""Results as Markdown, JSON and charts."""

from __future__ import annotations

import json
import sys
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from .measure import OURS, Ceilings, Result
from .sweep import NATIVE, Sweep

HostTimes = dict[str, tuple[float, float]]


def heading(ceilings: Ceilings) -> str:
    return (
        f"{ceilings.gpu}, torch {ceilings.torch}. Floors take a copy's {ceilings.bytes_per_ms / 1e9:.2f} TB/s "
        f"and {ceilings.instructions_per_ms / 1e9:.1f} T fp32 instructions/s.\n"
    )


def table(result: Result) -> str:
    lines = [
        f"### {result.title}\n",
        "| | forward, ms | with backward, ms | wall, ms | spread | times ours | times the floor | peak MiB | errors |",
        "|---|--:|--:|--:|--:|--:|--:|--:|---|",
    ]
    for name, row in result.rows.items():
        lines.append(
            f"| {name} | {row.forward_ms:.3f} | {row.total_ms:.3f} | {row.wall_ms:.3f} | {row.spread:.1%} "
            f"| {row.total_ms / result.rows[OURS].total_ms:.2f} | {row.total_ms / result.floor_ms:.2f} "
            f"| {row.peak_mib:.0f} | {', '.join(f'{error:.0e}' for error in row.errors)} |"
        )
    lines += [f"| {name} | | did not run | | | | | | {reason} |" for name, reason in result.absent.items()]
    kernels = ", ".join(f"`{name}` {ms:.3f}" for name, ms in result.kernels_ms.items())
    parts = "".join(f", {name} {ms:.3f}" for name, ms in result.requests_ms.items())
    return "\n".join([*lines, f"\nFloor: {result.floor_ms:.3f} ms{parts}. Our kernels, ms: {kernels}.\n"])


def host_table(times: HostTimes) -> str:
    lines = [
        "### Host time\n",
        "| | forward, µs | times torch's | with backward, µs | times torch's |",
        "|---|" + "--:|" * 4,
    ]
    for name, pair in times.items():
        cells = (f"{1000 * ms:.0f} | {ms / native:.2f}" for ms, native in zip(pair, times[NATIVE], strict=True))
        lines.append(f"| {name} | {' | '.join(cells)} |")
    return "\n".join([*lines, ""])


def sweep_table(sweeps: Sequence[Sweep]) -> str:
    lines = [
        "### Our wall time over plain PyTorch's\n",
        "| | cases | geometric mean | worst | losses | the worst case |",
        "|---|--:|--:|--:|--:|---|",
    ]
    for each in sweeps:
        worst, losses = each.worst, sum(outcome.loses for outcome in each.outcomes)
        lines.append(
            f"| {each.operator} | {len(each.outcomes)} | {each.geometric_mean:.2f} | {worst.ratio:.2f} | {losses} "
            f"| {worst.title}: {worst.ours_ms:.3f} against {worst.plain_ms:.3f} ms |"
        )
    lines.append("\nA loss is a case that is slower by more than 5% and by more than 20 µs.\n")
    for each in sweeps:
        lines += [
            f"- Loss: {each.operator}, {outcome.title}: {outcome.ours_ms:.3f} against {outcome.plain_ms:.3f} ms"
            for outcome in each.outcomes
            if outcome.loses
        ]
    return "\n".join(lines)


def sweep_chart(path: Path, ceilings: Ceilings, sweeps: Sequence[Sweep]) -> None:
    from matplotlib.figure import Figure

    columns = min(len(sweeps), 3)
    rows = -(-len(sweeps) // columns)
    figure = Figure(figsize=(1 + 3.3 * columns, 0.8 + 2.3 * rows), layout="constrained")
    figure.suptitle(f"Wall time on an {ceilings.gpu}. Each dot is a case; below the line, ours is faster.")
    figure.supxlabel("plain PyTorch, ms")
    figure.supylabel("ours over plain PyTorch")
    first = None
    for index, each in enumerate(sweeps):
        axes = figure.add_subplot(rows, columns, index + 1, xscale="log", yscale="log", sharex=first, sharey=first)
        first = first or axes
        colours = ["black" if outcome.loses else "#d9480f" for outcome in each.outcomes]
        axes.scatter(*zip(*((one.plain_ms, one.ratio) for one in each.outcomes), strict=True), s=12, c=colours)
        axes.axhline(1, color="black", linewidth=0.8)
        axes.set_title(f"{each.operator}: mean {each.geometric_mean:.2f}, worst {each.worst.ratio:.2f}", fontsize=9)
        axes.xaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_major_formatter("{x:g}")
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=100)


def chart(path: Path, ceilings: Ceilings, results: Sequence[Result]) -> None:
    from matplotlib.figure import Figure

    columns = min(len(results), 2)
    rows = -(-len(results) // columns)
    figure = Figure(figsize=(5.5 * columns, 0.5 + 1.45 * rows), layout="constrained")
    figure.suptitle(f"Device time, forward plus backward, on an {ceilings.gpu}, ms. The dotted line is the floor.")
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


def write(
    folder: Path, ceilings: Ceilings, results: Sequence[Result], host: HostTimes, sweeps: Sequence[Sweep]
) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    parts = {"results": list(map(asdict, results)), "host_ms": host, "sweeps": list(map(asdict, sweeps))}
    (folder / "operators.json").write_text(json.dumps({**asdict(ceilings), **parts}, indent=2) + "\n")
    tables = [*map(table, results), *([host_table(host)] if host else []), *([sweep_table(sweeps)] if sweeps else [])]
    (folder / "operators.md").write_text("\n".join([heading(ceilings), *tables]))
    try:
        if results:
            chart(folder / "operators.png", ceilings, results)
        if sweeps:
            sweep_chart(folder / "operators-sweep.png", ceilings, sweeps)
    except ImportError:
        print("No chart was drawn: install matplotlib to have them.", file=sys.stderr)
