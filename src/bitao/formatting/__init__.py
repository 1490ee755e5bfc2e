"""How names, numbers and measures are written, in the terminal, in pages and by the service alike."""

from bitao.formatting.measures import (
    MEASURES,
    difference_text,
    figure_text,
    interval_text,
    measure_name,
    measure_text,
)
from bitao.formatting.numbers import (
    counted,
    grouped,
    number_text,
    percent_text,
    plural,
    rounded_text,
    telling_digits,
)
from bitao.formatting.text import (
    KEYWORDS,
    capitalised,
    class_name,
    level_text,
    listed,
    name_text,
    paragraphs,
    sentences,
    value_text,
    words_text,
)

__all__ = [
    "KEYWORDS",
    "MEASURES",
    "capitalised",
    "class_name",
    "counted",
    "difference_text",
    "figure_text",
    "grouped",
    "interval_text",
    "level_text",
    "listed",
    "measure_name",
    "measure_text",
    "name_text",
    "number_text",
    "paragraphs",
    "percent_text",
    "plural",
    "rounded_text",
    "sentences",
    "telling_digits",
    "value_text",
    "words_text",
]
