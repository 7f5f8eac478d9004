"""Draws docs/images/speed.svg from the race set and the image models in docs/performance.md."""

import matplotlib.pyplot as plt

from .race import ROOT


def ratios() -> dict[str, list[float]]:
    """For each model, how many times as fast as the fastest peer oar is on 1 and 2 threads."""
    page = (ROOT / "docs/performance.md").read_text()
    found: dict[str, list[float]] = {}
    for table in page.split("\n\n"):
        rows = [[cell.strip(" `×") for cell in row.split("|")[1:-1]] for row in table.splitlines()]
        if rows and rows[0][:1] in (["Race set, ms"], ["Model, ms"]):
            column = rows[0].index("Against the fastest")
            for cells in (cells for cells in rows[2:] if cells[column]):
                found.setdefault(cells[0], []).append(float(cells[column]))
    return dict(sorted(found.items(), key=lambda item: item[1][0]))


def main() -> None:
    models = ratios()
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "oar", "font.size": 9})
    figure, axes = plt.subplots(figsize=(7, 0.34 * len(models) + 0.8), layout="constrained")
    for index, (label, color) in enumerate((("1 thread", "#1f6fb2"), ("2 threads", "#9cc7e8"))):
        rows = [row + 0.2 - 0.4 * index for row in range(len(models))]
        values = [both[index] for both in models.values()]
        axes.bar_label(
            axes.barh(rows, values, 0.38, color=color, label=label), fmt="%.2f×", padding=2
        )
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_yticks(range(len(models)), list(models))
    axes.set_xlabel("oar's speed, as a multiple of the fastest peer's")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="lower right", frameon=False)
    figure.savefig(ROOT / "docs/images/speed.svg", metadata={"Date": None})


if __name__ == "__main__":
    main()
