"""The pictures on matplotlib axes."""

import io
import sys
from types import SimpleNamespace

import matplotlib.pyplot as plt
import numpy as np
import pytest

from bitao import BitaoError
from bitao.model.schema import Feature, Schema
from bitao.report import plot_node, plot_path, plot_phase_diagram, plot_tree
from support.pictures import loans, random_case

KEYS = (
    "alpha",
    "leaves",
    "univariate",
    "bivariate",
    "training_loss",
    "validation_loss",
    "validation_se",
    "chosen",
)
PATH = [
    dict(zip(KEYS, values, strict=True))
    for values in (
        (0.0, 9, 4, 4, 0.30, 0.46, 0.01, False),
        (0.01, 3, 1, 1, 0.37, 0.40, 0.01, True),
        (1.0, 1, 0, 0, 0.64, 0.65, 0.02, False),
    )
]


@pytest.fixture(autouse=True)
def _without_a_screen():
    plt.switch_backend("agg")
    yield
    plt.close("all")


def rendered_words(ax):
    ax.figure.savefig(io.BytesIO(), format="png", dpi=40)
    return [text.get_text() for text in ax.texts]


def diagram(**changes):
    parts = {
        "alphas": np.array([0.1, 0.0, 0.01]),
        "costs": np.array([1.0, 2.0]),
        "leaves": np.array([[1, 9, 3], [1, 11, 5]]),
        "univariate": np.array([[0, 0, 0], [0, 10, 3]]),
        "bivariate": np.array([[0, 8, 2], [0, 0, 1]]),
        "training_loss": np.array([[0.5, 0.1, 0.2], [0.5, 0.1, 0.2]]),
        "validation_loss": np.array([[0.5, 0.3, 0.25], [0.5, 0.3, 0.25]]),
    }
    return SimpleNamespace(**parts | changes)


def test_the_tree_has_its_tests_and_fades_what_is_off_the_path():
    ax = plot_tree(*loans(), leaf=0)
    assert {"amount < 0.25 + 0.5*price", "amount < 900.5", "75.0% bad"} <= set(rendered_words(ax))
    opacity = {text.get_text(): text.get_alpha() for text in ax.texts}
    assert (opacity["Leaf 0"], opacity["Leaf 1"]) == (1, 0.2)


def test_on_given_axes_the_lettering_scales_with_the_tree():
    small, large = (plot_tree(loans()[0], ax=plt.subplots(figsize=(size, size))[1]) for size in (3, 6))
    assert large.texts[0].get_fontsize() == pytest.approx(2 * small.texts[0].get_fontsize())


def test_a_node_is_drawn_in_its_features_own_units():
    model, X, y = loans()
    ax = plot_node(model, 0, X, y, density=False)
    dots = np.vstack([line.get_xydata() for line in ax.lines if line.get_marker() == "o"])
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("amount", "price")
    assert sorted(map(tuple, dots)) == sorted(zip(X["amount"], X["price"], strict=True))


def test_dollars_and_underscores_in_names_are_plain_text():
    names = ("$\\bad{$", "_b $^$")
    model, X, y = random_case(0, 4, names, Schema((*map(Feature, names), Feature("$c$ $", names))))
    assert set(names) <= set(rendered_words(plot_tree(model, X, y)))
    for node in model.tree.decision_nodes:
        ax = plot_node(model, node, X, y)
        rendered_words(ax)
        assert tuple(text.get_text() for text in ax.get_legend().get_texts()) == names


STEPPED = loans(path=PATH, training={"loss": "log"})[0]


@pytest.mark.parametrize(
    "source", [STEPPED, SimpleNamespace(to_records=lambda: PATH, best=SimpleNamespace(model=STEPPED))]
)
def test_the_path_has_both_losses_and_the_chosen_size(source):
    ax = plot_path(source)
    assert ax.get_ylabel() == "log loss"
    curves = [line.get_xydata().tolist() for line in ax.lines if line.get_linestyle() == "-"]
    assert curves == [[[1, 0.64], [3, 0.37], [9, 0.30]], [[1, 0.65], [3, 0.40], [9, 0.46]]]
    assert rendered_words(ax) == ["chosen: 3 leaves"]


def test_the_phase_diagram_sorts_its_prices_and_outlines_the_smaller_of_the_best():
    ax = plot_phase_diagram(diagram())
    assert rendered_words(ax) == ["9", "3", "1", "11", "5", "1"]
    assert ax.collections[0].get_array().tolist() == [[1, 1, None], [0, 0.25, None]]
    assert ax.patches[0].get_xy() == (0.5, -0.5)
    assert not plot_phase_diagram(diagram(validation_loss=None), colour="leaves").patches


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: plot_node(loans()[0], 1), "Node 1 is not a decision.*nodes 0 and 2"),
        (lambda: plot_path(loans()[0]), "no path"),
        (lambda: plot_phase_diagram(loans()[0]), "PhaseDiagram, got Model"),
        (lambda: plot_phase_diagram(diagram(), colour="red"), "must be one of"),
        (
            lambda: plot_phase_diagram(diagram(validation_loss=None), colour="validation_loss"),
            "without validation",
        ),
    ],
)
def test_a_mistake_is_named(call, message):
    with pytest.raises(BitaoError, match=message):
        call()


def test_without_matplotlib_the_extra_is_named(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "matplotlib", None)
        with pytest.raises(BitaoError, match=r"bitao\[plot\]"):
            plot_tree(loans()[0])
