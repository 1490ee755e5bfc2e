"""The flags that say how rows stand to a model's training. Each is as in training unless it is given."""

from typing import Annotated, Any, Literal

from bitao.cli.headings import Heading
from bitao.cli.options import column_choice, option_group
from bitao.errors import BitaoError

# For each role: a column's name, None for that of training, or False for none.
Roles = dict[str, Any]
_flag = Heading.AS_IN_TRAINING.option
_Weight = Annotated[str | None, _flag("COLUMN", "Each row's sampling weight.")]
_NoWeight = Annotated[
    bool, _flag(None, "These rows have no weights, although the training rows had.", "--no-weight")
]
_Count = Annotated[str | None, _flag("COLUMN", "How many identical rows each row stands for.")]
_NoCount = Annotated[
    bool, _flag(None, "These rows have no counts, although the training rows had.", "--no-count")
]


def _sizes(
    weight: _Weight = None, no_weight: _NoWeight = False, count: _Count = None, no_count: _NoCount = False
) -> Roles:
    return {
        "weight": column_choice("weight", weight, no_weight),
        "count": column_choice("count", count, no_count),
    }


def _roles(
    target: Annotated[str | None, _flag("COLUMN", "The column that holds the labels.")] = None,
    weight: _Weight = None,
    no_weight: _NoWeight = False,
    count: _Count = None,
    no_count: _NoCount = False,
    exposure: Annotated[
        str | None, _flag("COLUMN", "For rates: each row's exposure, such as years insured.")
    ] = None,
    no_exposure: Annotated[
        bool, _flag(None, "Each of these rows has one unit of exposure.", "--no-exposure")
    ] = False,
    duration: Annotated[
        str | None, _flag("COLUMN", "For survival: each row's time to the event or to censoring.")
    ] = None,
) -> Roles:
    labels = {
        "target": target,
        "exposure": column_choice("exposure", exposure, no_exposure),
        "duration": duration,
    }
    return labels | _sizes(weight, no_weight, count, no_count)


def _prior(
    prior: Annotated[
        list[str] | None,
        _flag(
            "[CLASS=]SHARE",
            "The event's share of the population, which corrects a case-control sample. "
            "Repeat it as CLASS=SHARE for more classes.",
        ),
    ] = None,
    no_prior: Annotated[
        bool,
        _flag(None, "Ignore the model's prior, since these rows were not sampled by class.", "--no-prior"),
    ] = False,
) -> float | dict[str, float] | Literal[False] | None:
    if prior and no_prior:
        raise BitaoError("Pass --prior or --no-prior, not both.")
    if not prior:
        return False if no_prior else None
    shares: dict[str, float] = {}
    for text in prior:
        name, _, number = text.rpartition("=")
        try:
            share = float(number.strip().removesuffix("%")) / (100 if "%" in number else 1)
        except ValueError:
            raise BitaoError(f"--prior takes a share, such as 0.03, 3% or bad=0.03, not {text!r}.") from None
        if name in shares or (len(prior) > 1 and not name):
            raise BitaoError("Give each --prior its own class, as in --prior bad=0.03.")
        shares[name] = share
    return shares.get("", shares)


takes_sizes = option_group("roles", _sizes)
takes_roles = option_group("roles", _roles)
takes_prior = option_group("prior", _prior)
