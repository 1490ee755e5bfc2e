"""`bitao demo`: the whole path once, by the very commands that a user would type."""

import shlex
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from bitao.atomic import write_all
from bitao.cli.app import build_app
from bitao.cli.overwriting import FolderCommand
from bitao.cli.printing.console import notice, result
from bitao.errors import BitaoError

_STEPS = (
    "train cancer.csv --target diagnosis --event malignant --max-leaves 4 --alpha 0.01 -o cancer.json",
    "rules cancer.json",
    "export cancer.json --to onnx -o cancer.onnx",
    "export cancer.json --to c -o cancer.c",
    "export cancer.json --to sql -o cancer.sql",
    "verify cancer.json cancer.csv",
    "report cancer.json cancer.csv -o cancer.html",
)


def demo(
    folder: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FOLDER", help="Keep the files in this folder.")
    ] = None,
    data_only: Annotated[
        bool, typer.Option("--data-only", help="Only write loans.csv, the made-up table of the manual.")
    ] = False,
) -> None:
    """Train, read, export, verify and serve a small tree.

    Uses the breast cancer table that comes with scikit-learn, and needs no network.

    \b
    Example:
      bitao demo -o tour
      bitao demo --data-only
    """
    if data_only:
        from bitao.cli.loans import loans_csv

        _write_new({(folder or Path()) / "loans.csv": loans_csv().encode()})
        notice(f"Wrote {(folder or Path()) / 'loans.csv'}: made-up loans, whose status is bad or good.")
        return
    with TemporaryDirectory(prefix="bitao-") as scratch:
        with chdir(scratch):
            _tour()
        if folder is not None:
            _write_new({folder / made.name: made.read_bytes() for made in sorted(Path(scratch).iterdir())})
    kept = f"The files are in {folder}: open cancer.html." if folder else "To keep the files, add -o FOLDER."
    result(f"\n{kept} For your own table:\n  bitao train DATA --target COLUMN -o model.json")


def _tour() -> None:
    from sklearn.datasets import load_breast_cancer

    from bitao.data.files import csv_text
    from bitao.runtime.service.local import ask_why, running

    cancer = load_breast_cancer()
    names = [name.replace(" ", "_") for name in cancer.feature_names]
    diagnoses = cancer.target_names[cancer.target].tolist()
    rows = ([*row, diagnosis] for row, diagnosis in zip(cancer.data.tolist(), diagnoses, strict=True))
    Path("cancer.csv").write_bytes(csv_text([*names, "diagnosis"], rows).encode())
    result(f"cancer.csv holds the {len(diagnoses)} biopsies of the Wisconsin diagnostic breast cancer table.")
    commands = typer.main.get_command(build_app())
    for step in _STEPS:
        result(f"\n$ bitao {step}")
        if status := commands.main(shlex.split(step), prog_name="bitao", standalone_mode=False):
            raise typer.Exit(status)
    result("\n$ bitao serve cancer.json")
    with running("cancer.json") as url:
        result(f"POST {url}/v1/models/cancer:explain, with the first row\n\n")
        result(ask_why(url, "cancer", dict(zip(names, cancer.data[0], strict=True)))["text"])


def _write_new(files: dict[Path, bytes]) -> None:
    """The user named none of these files, so one that is there already must be the same."""
    for path, content in files.items():
        if path.is_file() and path.read_bytes() != content:
            raise BitaoError(f"There is already another {path}. Move it, or pick a folder with -o.")
    write_all(files, make_folders=True)


demo.cls = FolderCommand  # type: ignore[attr-defined]
