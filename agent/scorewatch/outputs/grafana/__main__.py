from pathlib import Path

import typer

from scorewatch.outputs.grafana import files


def write(folder: Path) -> None:
    """Write the Grafana dashboards into a folder."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files().items():
        (folder / name).write_text(text, encoding="utf-8")


if __name__ == "__main__":
    typer.run(write)
