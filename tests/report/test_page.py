"""The report in each browser: at a desk, on a phone and on paper."""

import re
import shutil
import subprocess
from dataclasses import replace
from functools import cache
from xml.etree import ElementTree

import numpy as np
import pytest
from msgspec import structs

from bitao.evaluation.evaluation import evaluate
from bitao.model.schema import Feature, Schema
from bitao.model.splits import Leaf, Line
from bitao.model.target import Target
from bitao.model.tree import Tree
from bitao.report import html_report, monitor_page
from support.browser import BROWSERS, DESK, PHONE, console_errors, opened, print_on_a4, resize
from support.figures import rated, timed
from support.needs import need
from support.pictures import counted_model, drifting, loans, random_case, scorecard_case
from support.trees import MIXED, decoded, numeric_schema, random_scorecard

ENTER, TAB, SHIFT, ESCAPE = "\ue007", "\ue004", "\ue008", "\ue00c"
LETTERS = tuple("ABCDEFGHIJKLMNOPQRSTUVWXYZ")
MARKUP = (
    "<script>document.title='run'</script>",
    "\"><img src=x onerror=document.title='run'>",
    "</title></svg></style><b id=injected>",
    "{{ 7*7 }} &amp; $x^$ \u202e\x00",
)
LONG = (
    "世帯の年間総収入（税引き前、万円単位）",
    "Среднемесячный доход заёмщика",
    "Wm" * 60,
    "גיל הלווה",
    "a b " * 40,
)


def awkward_case(names, classes):
    schema = Schema((*map(Feature, names[1:]), Feature(names[0], names)))
    model, X, y = random_case(1, 14, classes, schema, name=names[0])
    text = names[1]
    provenance = {
        "arguments": {text: text},
        "skipped": {text: text},
        "parent": text,
        "constraints": {
            "monotonic": {text: 1} if model.target.event == 0 else {},
            "pairs": [list(names[1:3])],
            "unpaired": [text],
        },
        "scores": [evaluate(model, X, y, label=text).to_dict()],
    }
    return replace(model, provenance=provenance), X, y


def with_path():
    steps = [
        {"alpha": 1 / n, "leaves": n, "univariate": n - 1, "bivariate": 0, "training_loss": 0.5 + 1 / n}
        for n in (8, 21)
    ]
    model, X, y = random_case(2, 20, cases=0.3)
    return replace(model, provenance={"path": steps}), X, y


def right_to_left():
    return (replace(loans()[0], schema=Schema((Feature("סכום"), Feature("מחיר"), Feature("age")))),)


def report_of(case, **options):
    return case[0], html_report(*case, **options)


def with_baselines_and_groups():
    model, X, y = loans()
    ours = structs.replace(evaluate(model, X, y), trained_on="no", label="out of fold")
    others = [
        structs.replace(ours, label=name, differences=ours.measures)
        for name in ("CART", "logistic regression", "boosting")
    ]
    model = replace(model, provenance={"scores": [one.to_dict() for one in (ours, *others)]})
    half = {name: column[::2] for name, column in X.items()}, y[::2]
    return report_of((model, *half), by=list(LONG[:3]) * 20, trained_on="no")


def survival():
    model, encoded, seen, time = timed(400)
    return report_of((model, decoded(MIXED, encoded[:300]), (seen[:300], time[:300])))


def with_missing_values():
    encoded = np.random.default_rng(0).normal(size=(2500, 4))
    encoded[np.arange(2500)[:, None] < [10, 0, 300, 1]] = np.nan
    tree = Tree([*(node for index in range(4) for node in (Line(index, threshold=-1), Leaf())), Leaf()])
    return counted_model(numeric_schema(4), tree, Target(), encoded, np.ones(2500))[:1]


def rates():
    model, encoded, counts, years = rated("poisson", 600)
    labels = {"exposure": "the years for which the policy ran"}
    model = model.with_provenance(training={"loss": "poisson", "exposure": "exposure"})
    return report_of(
        (model, decoded(MIXED, encoded[:400]), counts[:400]), exposure=years[:400], labels=labels
    )


PAGES = {
    "loans": lambda: report_of(loans()),
    "21 leaves": lambda: report_of(with_path()),
    "60 leaves, 26 classes": lambda: report_of(random_case(0, 59, LETTERS, n_rows=3000)),
    "long names": lambda: report_of(awkward_case(LONG, LONG[:2])),
    "long classes": lambda: report_of(awkward_case(LONG, LONG)),
    "long names, no rows": lambda: report_of(awkward_case(LONG, None)[:1]),
    "one leaf": lambda: report_of(random_case(0, 0)),
    "markup": lambda: report_of(awkward_case(MARKUP, MARKUP[:2]), title=MARKUP[2], by=list(MARKUP) * 150),
    "markup in classes": lambda: report_of(awkward_case(MARKUP, MARKUP), title=MARKUP[2]),
    "markup in a regression": lambda: report_of(awkward_case(MARKUP, None), title=MARKUP[2]),
    "right to left": lambda: report_of(right_to_left()),
    "baselines and groups": with_baselines_and_groups,
    "survival": survival,
    "rates": rates,
    "missing values": lambda: report_of(with_missing_values()),
    "long scorecard": lambda: report_of((random_scorecard(0, 5),)),
    "scorecard": lambda: report_of(scorecard_case()),
    "monitor": lambda: (None, monitor_page(drifting(months=(*MARKUP[:2], *LONG[:2])))),
}


@cache
def made(name):
    """The model and its page, made once for both browsers."""
    return PAGES[name]()


@pytest.fixture(scope="module", params=BROWSERS)
def browser(request):
    with opened(request.param) as driver:
        yield driver


@pytest.fixture
def show(browser, tmp_path):
    def show(name, size=DESK):
        (tmp_path / "page.html").write_text(made(name)[1], "utf-8")
        resize(browser, *size)
        browser.get((tmp_path / "page.html").as_uri())
        return browser

    yield show
    assert console_errors(browser) == []


def texts(page, selector):
    found = page.execute_script(
        "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)", selector
    )
    return [" ".join(text.split()) for text in found]


def find(page, selector):
    element = page.find_element("css selector", selector)
    page.execute_script("arguments[0].scrollIntoView({block: 'center'})", element)
    return element


def click(page, selector):
    """With the mouse, since Firefox's driver cannot click a group in a picture by itself."""
    from selenium.webdriver import ActionChains

    ActionChains(page, duration=0).click(find(page, selector)).perform()


def press(page, *keys):
    for key in keys:
        page.switch_to.active_element.send_keys(key)


def unfaded(page):
    script = (
        "return [...document.querySelectorAll('.desk .parts .part:not(.faded)')].map(e => +e.dataset.node)"
    )
    return set(page.execute_script(script))


def has_focus(page, selector):
    """Whether the focus comes to rest on such an element, in view and clear of the bar and the panel."""
    script = """const [selector, done] = arguments, started = Date.now();
        (function look() {
          const box = (query) => document.querySelector(query).getBoundingClientRect();
          const { top, bottom } = document.activeElement.getBoundingClientRect();
          const clear = top >= box("nav").bottom - 1 && bottom <= (box("#chosen").top || innerHeight) + 1;
          if (clear && document.activeElement.matches(selector)) done(true);
          else Date.now() - started > 5000 ? done(false) : setTimeout(look, 20);
        })()"""
    return page.execute_async_script(script, selector)


def test_clicking_a_leaf_lights_its_path_across_parts(show):
    page, model = show("60 leaves, 26 classes"), made("60 leaves, 26 classes")[0]
    node = int(model.tree.leaf_nodes[37])
    click(page, ".parts .leaf[data-first='37']")
    assert unfaded(page) == {node, *(above for above, _ in model.tree.path_to(node))}
    assert texts(page, "#chosen .test li") == texts(page, "#rule-37 .test li")
    assert find(page, "tr.lit").get_attribute("id") == "rule-37"
    click(page, "#clear")
    assert len(unfaded(page)) == model.tree.n_nodes
    click(page, ".parts .pointer")
    goal = page.find_element("css selector", ".parts .pointer").get_attribute("data-node")
    assert has_focus(page, f".decision[data-node='{goal}']")


def test_the_keyboard_and_the_rules_light_a_path_too(show):
    page = show("loans")
    find(page, "#rule-1").send_keys(ENTER)
    assert unfaded(page) == {0, 2, 3}
    click(page, "#rule-0")
    assert unfaded(page) == {0, 1}
    click(page, ".parts .decision[data-node='2']")
    assert texts(page, "figure:target .test") == ["amount < 900.5"]


def test_rules_sort_by_their_figures(show):
    page = show("loans")
    for order in (["0", "2", "1"], ["1", "2", "0"]):
        click(page, ".rules th:nth-child(5)")
        assert texts(page, ".rules td:first-child") == order


def test_selected_text_stops_only_a_click_on_its_own_rule(show):
    page, select = show("loans"), "getSelection().selectAllChildren(document.querySelector(arguments[0]))"
    page.execute_script(select, "h1")
    click(page, ".parts .leaf[data-first='1']")
    assert unfaded(page) == {0, 2, 3}
    page.execute_script(f"{select}; document.getElementById('rule-0').click()", "#rule-0 .test")
    assert unfaded(page) == {0, 2, 3}


@pytest.mark.parametrize(("size", "sheet"), [(DESK, "desk"), (PHONE, "phone")])
def test_an_enlarged_plot_leads_back_to_its_card(show, size, sheet):
    page, card = show("loans", size), f".{sheet} .decision[data-node='2']"
    for go_back in (page.back, lambda: click(page, "#node-2 .back")):
        click(page, card)
        assert has_focus(page, "#node-2")
        go_back()
        assert has_focus(page, card)


@pytest.mark.parametrize("size", [DESK, PHONE])
def test_the_panel_never_covers_the_focused_rule(show, size):
    page = show("21 leaves", size)
    row = page.find_element("id", "rule-9")
    page.execute_script("arguments[0].scrollIntoView({block: 'end'})", row)
    row.send_keys(ENTER)
    assert page.find_element("id", "chosen").is_displayed()
    assert has_focus(page, "#rule-9")
    press(page, *[TAB] * 4)
    for leaf in range(10, 13):
        assert has_focus(page, f"#rule-{leaf}")
        page.switch_to.active_element.send_keys(TAB)


@pytest.mark.parametrize("leaf", [".desk .parts .leaf[data-first='1']", "#rule-1"])
def test_the_panel_is_one_tab_from_its_leaf_and_gives_the_focus_back(show, leaf):
    page = show("loans")

    def is_focused(selector):
        return page.execute_script("return document.activeElement.matches(arguments[0])", selector)

    click(page, leaf)
    press(page, TAB)
    assert is_focused("#chosen-leaf")
    press(page, SHIFT + TAB)
    assert is_focused(leaf)
    for keys in ([TAB, TAB, TAB, ENTER], [ENTER, TAB, ESCAPE]):
        press(page, *keys)
        assert is_focused(leaf)
        assert not page.find_element("id", "chosen").is_displayed()
    press(page, ENTER)
    click(page, "#clear")
    assert is_focused(leaf)


def test_shares_of_missing_values_sort_as_numbers(show):
    page = show("missing values")
    click(page, ".features th:last-child")
    assert texts(page, ".features td:last-child") == ["none", "0.04%", "0.4%", "12.0%"]


def test_a_scorecard_s_line_leads_to_its_plot_and_back(show):
    page = show("scorecard")
    click(page, "#line-4 a")
    assert has_focus(page, "#node-4")
    click(page, "#node-4 .back")
    assert has_focus(page, "#line-4")


def test_only_one_rule_looks_chosen(show):
    page = show("loans")
    for selector in (".parts .leaf[data-first='0']", "#chosen-row", "#rule-2"):
        click(page, selector)
    script = "return [...document.querySelectorAll('tr.leaf')].map(e => getComputedStyle(e).backgroundColor)"
    assert [colour == "rgba(0, 0, 0, 0)" for colour in page.execute_script(script)] == [True, True, False]


@pytest.mark.parametrize("name", [name for name in PAGES if name.startswith("markup")])
def test_names_stay_text_and_nothing_is_fetched(show, name):
    page = show(name)
    assert page.title == MARKUP[2]
    assert len(texts(page, "script")) == 1
    assert texts(page, "img, #injected, [onerror], [src], a:not([href^='#'])") == []
    assert set(MARKUP[:3]) <= set(texts(page, ".features td:first-child"))
    assert not re.search("[\u202e\x00]", page.page_source)
    assert page.execute_script("return performance.getEntriesByType('resource').length") == 0


MISFITS = """
const misfits = [], box = (element) => element.getBoundingClientRect();
const letters = (text) => {  // Firefox pads a text's own rectangle.
  const { x, y, width, height } = text.getBBox(), place = text.getScreenCTM();
  const [p, q] = [[x, y], [x + width, y + height]].map((at) => new DOMPoint(...at).matrixTransform(place));
  return new DOMRect(Math.min(p.x, q.x), Math.min(p.y, q.y), Math.abs(p.x - q.x), Math.abs(p.y - q.y));
};
const cards = ".parts :is(.leaf, .decision, .pointer), .plots svg, .curve svg, .charts svg";
for (const card of document.querySelectorAll(cards)) {
  if (!card.getClientRects().length) continue;
  const frame = box(card.querySelector(":scope > rect") ?? card);
  const labels = [...card.querySelectorAll("text")].map((text) => [text.textContent, letters(text)]);
  labels.forEach(([words, a], index) => {
    if (a.left < frame.left - 1 || a.right > frame.right + 1) misfits.push(`spills: ${words}`);
    if (Math.min(a.width, a.height) < 2) misfits.push(`is tiny: ${words}`);
    for (const [other, b] of labels.slice(0, index)) {
      const across = Math.min(a.right, b.right) - Math.max(a.left, b.left);
      const down = Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top);
      if (across > 2 && down > 5) misfits.push(`${words} covers ${other}`);
    }
  });
}
for (const wide of [document.documentElement, ...document.querySelectorAll(arguments[0])]) {
  const name = wide.firstElementChild.className;
  if (wide.scrollWidth > wide.clientWidth + 1) misfits.push(`scrolls at ${innerWidth}: ${name}`);
}
return misfits;
"""


@pytest.mark.parametrize(
    "name", [name for name in PAGES if not name.startswith(("loans", "markup", "right", "missing"))]
)
def test_no_text_spills_or_collides_and_nothing_is_cut_off_at_any_width(show, name):
    page = show(name)
    assert page.execute_script(MISFITS, ".wide") == []
    for width in (1024, 760, PHONE[0]):
        resize(page, width, PHONE[1])
        assert page.execute_script(MISFITS, ".wide:not(:has(.confusion))") == []
    roots = page.find_elements("css selector", ".parts [data-node='0']")
    shown = [root.rect for root in roots if root.is_displayed()]
    assert [0 <= root["x"] <= PHONE[0] - root["width"] for root in shown] == [True] * bool(roots)


def test_a_right_to_left_name_does_not_turn_its_test_around(show):
    page = show("right to left")
    script = """const text = document.querySelector(".decision text[font-weight]");
        return [..."<+*"].map((sign) => text.getStartPositionOfChar(text.textContent.indexOf(sign)).x)"""
    places = page.execute_script(script)
    assert places == sorted(places)


@pytest.mark.parametrize(
    "name", ["21 leaves", "long classes", "baselines and groups", "survival", "scorecard", "monitor"]
)
def test_on_paper_all_is_there_and_legible_and_each_leaf_is_with_its_parent(show, tmp_path, name):
    need(shutil.which("pdftohtml"), "poppler-utils")
    page, model = show(name), made(name)[0]
    tree = model.tree if model and model.is_single_tree else None
    print_on_a4(page, tmp_path / "report.pdf")
    command = ["pdftohtml", "-xml", "-i", "-q", "-stdout", "-zoom", "10", tmp_path / "report.pdf"]
    printed = ElementTree.fromstring(subprocess.check_output(command))
    points = 842 / int(printed[0].get("height"))
    assert min(int(font.get("size")) for font in printed.iter("fontspec")) * points >= 7
    assert all(int(t.get("left")) + int(t.get("width")) < 580 / points for t in printed.iter("text"))
    sheets = [
        "|".join("".join(t.itertext()).replace(" ", "") for t in sheet.iter("text")) for sheet in printed
    ]
    for leaf, node in enumerate(tree.leaf_nodes if tree else ()):
        assert any(
            re.search(rf"Leaf{leaf}(?!\d)", sheet) and f"Node{tree.parent[node]}·" in sheet
            for sheet in sheets
        )
    whole = "".join(sheets).replace("|", "")
    if name == "21 leaves":
        assert all(text.replace(" ", "") in whole for text in texts(page, ".rules .test li, .steps tbody tr"))
    assert "Clickaleaf" not in whole


@pytest.mark.slow
def test_a_scorecard_that_fits_on_a_page_is_printed_on_one(show, tmp_path):
    need(shutil.which("pdftotext"), "poppler-utils")
    page = show("long scorecard")
    assert 15 <= len(texts(page, ".points .test")) <= 25
    # Wherever on a page it would begin.
    for height in (0, 350, 700):
        page.execute_script(f"document.getElementById('summary').style.paddingTop = '{height}px'")
        print_on_a4(page, tmp_path / "report.pdf")
        printed = subprocess.check_output(["pdftotext", "-layout", tmp_path / "report.pdf", "-"], text=True)
        # The heading repeats on each of the card's pages.
        (sheet,) = (sheet for sheet in printed.split("\f") if "Characteristic and bin" in sheet)
        assert re.search(rf"^ *{len(texts(page, '.points tbody th'))}\. ", sheet, re.MULTILINE)


@pytest.mark.slow
def test_a_million_rows_stay_under_five_megabytes():
    case = random_case(
        0, 59, LETTERS[:8], Schema(tuple(map(Feature, "abcd"))), 1_000_000, missing_nodes=False
    )
    assert len(html_report(*case).encode()) < 5_000_000
