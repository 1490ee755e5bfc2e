"use strict";

const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const byId = (id) => document.getElementById(id);
const root = document.documentElement;
const panel = byId("chosen");
let chosen = null;
// The leaf or rule from which the panel was reached.
let chooser = null;

// The tree is laid out for several widths, of which one is in view.
const card = (selector) => all(`.parts ${selector}`).find((element) => element.getClientRects().length);

// Every part of a picture carries the range of leaves below it, so a path is the parts whose range holds the leaf.
function choose(leaf, source) {
  // The panel is about to be hidden, and would take the focus with it.
  if (leaf === null && panel.contains(document.activeElement)) chooser.focus();
  [chosen, chooser] = [leaf, source];
  for (const part of all(".part")) {
    part.classList.toggle("faded", leaf !== null && (leaf < +part.dataset.first || leaf > +part.dataset.last));
  }
  for (const element of all(".leaf")) element.classList.toggle("lit", +element.dataset.first === leaf);
  panel.hidden = leaf === null;
  if (leaf !== null) {
    const row = byId(`rule-${leaf}`);
    const copy = (selector) => row.querySelector(selector).cloneNode(true).children;
    byId("chosen-answer").replaceChildren(`Leaf ${leaf}`, ...copy(".answer"));
    byId("chosen-rule").replaceChildren(...(source === row ? [] : copy(".rule")));
  }
  // Scrolling and focus keep clear of this much at the foot of the window.
  root.style.setProperty("--panel", `${panel.offsetHeight}px`);
  source?.scrollIntoView({ block: "nearest" });
}

// The entry that is left in the history remembers where the focus was, for Back.
function go(source, goal) {
  history.replaceState({ focus: idOf(source) }, "");
  location.assign(`#${idOf(goal)}`);
  focusOn(goal);
}

const idOf = (element) => (element.id ||= `place-${all("*").indexOf(element)}`);

function focusOn(element) {
  if (element.tabIndex < 0) element.tabIndex = -1;
  element.focus({ preventScroll: true });
}

function onPress(element, action) {
  element.tabIndex = 0;
  if (element instanceof SVGElement) element.setAttribute("role", "button");
  element.addEventListener("click", (event) => {
    event.preventDefault();
    // Selecting a rule's own text is not a click on it.
    if (getSelection().isCollapsed || !element.matches("tr") || !element.contains(getSelection().anchorNode)) action();
  });
  element.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    action();
  });
}

function leads(selector, goalOf) {
  for (const source of all(selector)) onPress(source, () => go(source, goalOf(source.dataset, source) ?? byId("tree")));
}

// The panel is last in the page, but for the keyboard it comes straight after the chosen leaf.
function tabThroughPanel(event) {
  if (event.key !== "Tab" || panel.hidden) return;
  const stops = all("a, button", panel);
  if (event.target.matches(".lit") && !event.shiftKey) {
    event.preventDefault();
    chooser = event.target;
    stops[0].focus();
  } else if (event.target === stops.at(event.shiftKey ? 0 : -1)) {
    // Forwards, the browser then carries on from there.
    if (event.shiftKey) event.preventDefault();
    chooser.focus();
  }
}

function sortBy(heading) {
  const table = heading.closest("table");
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  for (const other of all("thead th", table)) other.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  const rows = [...table.tBodies[0].rows].sort((first, second) => {
    const [a, b] = [first, second].map((row) => row.cells[heading.cellIndex]);
    if (a.dataset.sort === undefined) {
      return sign * a.textContent.trim().localeCompare(b.textContent.trim(), undefined, { numeric: true });
    }
    // A cell without a figure comes last in either direction.
    return !a.dataset.sort - !b.dataset.sort || sign * (a.dataset.sort - b.dataset.sort);
  });
  table.tBodies[0].append(...rows);
}

for (const leaf of all(".leaf")) {
  onPress(leaf, () => choose(chosen === +leaf.dataset.first ? null : +leaf.dataset.first, leaf));
}
for (const heading of all(".sortable thead th")) onPress(heading, () => sortBy(heading));
leads(".decision", ({ node }) => byId(`node-${node}`));
leads(".pointer", ({ node, first }) => card(`.decision[data-node="${node}"]`) ?? byId(`rule-${first}`));
leads(".back", ({ node, line }) => byId(`line-${line}`) ?? card(`.decision[data-node="${node}"]`));
leads("main a[href^='#node-']", (_, link) => byId(link.hash.slice(1)));
leads("#chosen-leaf", () => card(".lit"));
leads("#chosen-row", () => byId(`rule-${chosen}`));
byId("clear").addEventListener("click", () => choose(null));
addEventListener("keydown", (event) => event.key === "Escape" && choose(null));
addEventListener("keydown", tabThroughPanel);
addEventListener("keyup", (event) => event.key === "Tab" && event.target.scrollIntoView({ block: "nearest" }));
addEventListener("hashchange", () => byId(history.state?.focus)?.focus({ preventScroll: true }));
