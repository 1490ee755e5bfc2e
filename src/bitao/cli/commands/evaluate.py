"""`bitao evaluate`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from bitao.cli.labelled import (
    Against,
    ByColumn,
    GroupColumn,
    TrainedOnFlag,
    claim_of,
    labelled_rows,
    names_a_model,
    read_with_rival,
)
from bitao.cli.options import Format, FormatOption, ModelPath, StoredTable, reads_tables, takes_data
from bitao.cli.printing.console import notices, print_json
from bitao.cli.roles import Roles, takes_prior, takes_roles
from bitao.errors import BitaoError

if TYPE_CHECKING:
    from bitao.data.files import ReadOptions
    from bitao.evaluation.priors import PriorChoice


@reads_tables
@takes_roles
@takes_prior
@takes_data
def evaluate(
    model_path: ModelPath,
    *,
    roles: Roles,
    prior: "PriorChoice",
    group: GroupColumn = None,
    by: ByColumn = None,
    against: Against = None,
    trained_on: TrainedOnFlag = None,
    form: FormatOption = Format.text,
    data: "Path | StoredTable",
    reading: "ReadOptions",
) -> None:
    """Score a model on labelled rows.

    Prints the task's measures with 95% intervals, the confusion matrix, a table of cut-offs and
    calibration. Then it sets each leaf or band of points beside what it was in training.

    \b
    Example:
      bitao evaluate loans.json march.csv --held-out --by region
      bitao evaluate loans.json march.csv --held-out --against bureau_score
      bitao evaluate loans.json --database postgresql://localhost/risk --table matured
    """
    from bitao import load
    from bitao.cli.printing.evaluation import print_evaluation
    from bitao.evaluation.evaluation import evaluate_dataset
    from bitao.evaluation.rivals import OldScore

    model = load(model_path)
    names = roles | {"group": group, "by": by}
    score = partial(evaluate_dataset, model, trained_on=claim_of(trained_on), prior=prior)
    if not isinstance(data, StoredTable):
        read, rival = read_with_rival(data, model, reading, against, labelled=True, **names)
        assert read.dataset is not None
        figures = score(read.dataset, against=rival)
    elif against and names_a_model(against):
        raise BitaoError(
            "In a database, --against takes a column. Put the other model's predictions in one, "
            "with bitao export --to sql."
        )
    else:
        with labelled_rows(data, model, reading, all_features=False, **names) as rows:
            figures = score(rows, against=OldScore(against) if against else None)
    if trained_on is False and figures.trained_on == "yes":
        notices(["These rows are not held out: they match the training rows in every leaf."])
    if form == Format.json:
        print_json({"fingerprint": model.fingerprint} | figures.to_dict())
    else:
        print_evaluation(figures)
