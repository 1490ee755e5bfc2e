"""`bitao serve`."""

from pathlib import Path
from typing import Annotated

import typer

from bitao.cli.wording_options import LabelsPath, ReasonCodesPath, Reasons
from bitao.runtime.service.settings import MAX_BYTES, MAX_ROWS, TOKEN_VARIABLE, ServiceOptions, find_token


def serve(
    models: Annotated[
        list[Path],
        typer.Argument(metavar="MODEL...", help="Model files, or folders of them.", show_default=False),
    ],
    *,
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(metavar="N", min=0, max=65535, help="The port to listen on. 0 picks a free one.")
    ] = 8080,
    workers: Annotated[
        int,
        typer.Option(
            metavar="N", min=1, max=256, help="The number of processes. Use at most one for each core."
        ),
    ] = 1,
    token_file: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help=f"Ask callers for the bearer token in this file, or in {TOKEN_VARIABLE}."
        ),
    ] = None,
    reasons: Reasons = 0,
    codes: ReasonCodesPath = None,
    labels: LabelsPath = None,
    max_bytes: Annotated[
        int, typer.Option(metavar="N", min=1, help="The largest request body, after decompression.")
    ] = MAX_BYTES,
    max_rows: Annotated[int, typer.Option(metavar="N", min=1, help="The most rows in a request.")] = MAX_ROWS,
    access_log: Annotated[
        bool, typer.Option("--access-log", help="Log each request, without its rows.")
    ] = False,
    log_rows: Annotated[
        bool, typer.Option("--log-rows", help="Log each row's values and its prediction.")
    ] = False,
) -> None:
    """Serve predictions and explanations over HTTP.

    A model is reloaded when its file changes.

    \b
    Example:
      bitao serve loans.json
      curl --data-binary @loans.csv http://127.0.0.1:8080/v1/models/loans:predict
    """
    from bitao.runtime.service import server

    settings = ServiceOptions(
        paths=tuple(models),
        token=find_token(None if token_file is None else token_file.read_text("utf-8-sig", errors="replace")),
        reasons=reasons,
        reason_codes=codes,
        labels=labels,
        max_bytes=max_bytes,
        max_rows=max_rows,
        access_log=access_log,
        log_rows=log_rows,
    )
    server.serve(settings, host, port, workers)
