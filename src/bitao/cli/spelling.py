"""How the command line spells an option that a message points to."""

import shlex
from collections.abc import Mapping
from typing import Any

from bitao.errors import Option

# Any other option's flag is its name in Python, with dashes.
_FLAGS = {
    "categorical_features": "--categorical",
    "counts": "--count",
    "groups": "--group",
    "missing_values": "--missing",
    "monotonic_cst": "--increasing or --decreasing",
    "n_jobs": "--jobs",
    "ordinal_features": "--ordinal",
    "pos_label": "--event",
    "random_state": "--seed",
    "ratios": "--ratio",
    "points_file": "--points",
    "required_features": "--require",
    "sample_weight": "--weight",
    "special_values": "--special",
}


def as_flag(option: Option) -> str:
    from bitao.compiler.targets import FLAGS

    if renamed := [flag.name for flag in FLAGS.values() if flag.renamed == option.name]:
        return renamed[0]
    flag = _FLAGS.get(option.name, f"--{option.name.replace('_', '-')}")
    if option.value is False:
        return f"--no-{flag[2:]}"
    if option.value is ... or option.value is True:
        return flag
    if isinstance(option.value, Mapping):
        values = [f"{name}={','.join(map(_in_list, own))}" for name, own in option.value.items()]
    else:
        values = option.value if isinstance(option.value, list) else [option.value]
    return " ".join(f"{flag} {shlex.quote(str(value))}" for value in values)


def _in_list(value: Any) -> str:
    """A value that holds a comma goes in double quotes, as in CSV."""
    text = str(value)
    return '"' + text.replace('"', '""') + '"' if "," in text or '"' in text else text
