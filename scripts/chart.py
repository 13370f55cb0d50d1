"""Draws docs/speed.svg from the benchmark's JSON.

scripts/bench host json=host.json && python3 scripts/chart.py host.json "NVIDIA H200"
"""

import json
import sys
from pathlib import Path

from matplotlib import pyplot

COLOURS = {
    "gpuvision": "#d55e00",
    "glcolorconvert": "#0072b2",
    "cudaconvertscale": "#56b4e9",
    "OpenCV OpenCL": "#009e73",
    "OpenCV CPU": "#9ad3bc",
    "videoconvertscale": "#888888",
}


def main() -> None:
    tables = map(json.loads, Path(sys.argv[1]).read_text().splitlines())
    table = next(table for table in tables if table["title"] == "From the pool, with a queue")
    rows = sorted((row for row in table["rows"] if row["job"].endswith("1920x1080")), key=lambda row: row["job"])
    pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "chart", "font.size": 9})
    figure, axes = pyplot.subplots(figsize=(9, 3.2), layout="constrained")
    for place, (name, colour) in enumerate(COLOURS.items()):
        times = [row["cells"][table["columns"].index(name)] for row in rows]
        if not any(times):
            continue
        places = [index + (place - 2.5) / 7 for index in range(len(rows))]
        axes.bar(places, [1e6 / time if time else 0 for time in times], 1 / 7, label=name, color=colour)
    axes.set_xticks(range(len(rows)), [row["job"].removesuffix(" 1920x1080") for row in rows])
    axes.set(title=f"1080p frames a second, from host memory to host memory, on {sys.argv[2]}")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower center", ncols=len(COLOURS), frameon=False, handlelength=1, columnspacing=1.5)
    figure.savefig(Path(__file__).parent.parent / "docs/speed.svg", metadata={"Date": None})


if __name__ == "__main__":
    main()
