"""How the command line spells an option that a message points to."""

from bitao.compiler.targets import FLAGS
from bitao.errors import Option

# Any other option's flag is its name in Python, with dashes.
_FLAGS = {
    "counts": "--count",
    "groups": "--group",
    "monotonic_cst": "--increasing or --decreasing",
    "n_jobs": "--jobs",
    "ordinal_features": "--ordinal",
    "pos_label": "--event",
    "random_state": "--seed",
    "ratios": "--ratio",
    "required_features": "--require",
    "sample_weight": "--weight",
    "special_values": "--special",
}


def as_flag(option: Option) -> str:
    if renamed := [flag.name for flag in FLAGS.values() if flag.renamed == option.name]:
        return renamed[0]
    flag = _FLAGS.get(option.name, f"--{option.name.replace('_', '-')}")
    if option.value is False:
        return f"--no-{flag[2:]}"
    return flag if option.value is ... or option.value is True else f"{flag} {option.value}"
