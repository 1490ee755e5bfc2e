// One model's form. Names and levels only ever become text nodes and values, never markup.

import { readings, written } from "./numbers.js";

const DIRECTIONS = [["up or down", ""], ["only up", "only_up"], ["only down", "only_down"]];
// A column of 0 and 1 may have been one of true and false, which a released model does not record.
const FLAGS = [["", ""], ["false (0)", "0"], ["true (1)", "1"]];
const choicesOf = (levels) => ["", ...levels].map((level) => [level, level]);
const isFlag = ({ whole, minimum, maximum }) => whole && minimum === 0 && maximum === 1;
let fieldCount = 0;

export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

// A labelled control, with a place beside it for its mistake. `rule` says what is wrong with a usable value.
class Field {
  constructor(part, label, control, rule = () => "") {
    const id = (control.id = `${part}-${fieldCount++}`);
    Object.assign(this, { control, rule });
    this.mistake = element("p", { id: `mistake-${id}`, className: "mistake", role: "alert" });
    this.node = element("div", { className: "field" }, element("label", { htmlFor: id }, label), control, this.mistake);
    control.setAttribute("aria-describedby", this.mistake.id);
  }

  get hasMistake() {
    return this.mistake.hasChildNodes();
  }

  check() {
    const parts = this.control.value.trim() ? [this.fault() || this.rule(this.value)].flat().filter(Boolean) : [];
    this.mistake.replaceChildren(...parts);
    this.control.setAttribute("aria-invalid", this.hasMistake);
    return !this.hasMistake;
  }

  clear() {
    this.control.value = "";
    this.check();
  }
}

// A choice among [text, value] pairs.
class ChoiceField extends Field {
  constructor(part, label, choices, rule) {
    super(part, label, element("select", {}, ...choices.map(([text, value]) => new Option(text, value))), rule);
    this.offered = choices.map(([, value]) => `${value}`);
  }

  get value() {
    return this.control.value || null;
  }

  // What is no longer on offer stays in sight, as a mistake, rather than turn into a missing value.
  set value(value) {
    if (!this.offered.includes(`${value}`)) this.control.add(new Option(value, value));
    this.control.value = value;
  }

  fault() {
    return this.offered.includes(this.value) ? "" : `The model no longer has “${this.value}”. Choose another.`;
  }
}

// A box for a number, or for one of the `codes` that mean a missing value.
class NumberField extends Field {
  constructor(part, label, { placeholder = "", minimum = 0, codes = [] }, rule) {
    // The number keyboards of some phones have no minus sign.
    const inputMode = minimum < 0 ? "text" : "decimal";
    super(part, label, element("input", { placeholder, inputMode, autocomplete: "off" }), rule);
    this.codes = codes;
  }

  get value() {
    const text = this.control.value.trim();
    return this.codes.includes(text) ? text : (readings(text)[0] ?? null);
  }

  set value(value) {
    this.control.value = typeof value === "number" ? written(value) : value;
  }

  fault() {
    const text = this.control.value.trim();
    const numbers = readings(text);
    if (this.codes.includes(text)) return "";
    if (!numbers.length) return "This must be a number, in digits alone.";
    if (!Number.isFinite(numbers[0])) return "This number is too large.";
    if (numbers.length === 1) return "";
    const [larger, smaller] = numbers.map((number) => {
      const onclick = () => {
        this.value = number;
        this.control.focus();
        this.control.dispatchEvent(new Event("input", { bubbles: true }));
      };
      return element("button", { type: "button", onclick }, `${number}`);
    });
    return [`${text} can be read in two ways. Do you mean `, larger, " or ", smaller, "?"];
  }
}

export class Form {
  #fields = new Map();
  #fixed = new Map();
  // For each suggestion that was tried, the fields that it changed and what they held.
  #tried = [];

  // What was typed for an `earlier` version of the same model is kept, where its field still exists.
  constructor(model, earlier) {
    this.model = model;
    this.features = model.features.filter((feature) => feature.required);
    this.fields = this.features.map((feature) => this.#value(feature));
    this.aim = this.#aim();
    this.limits = this.features.flatMap((feature) => this.#limits(feature));
    for (const [key, before] of earlier?.#fields ?? []) {
      if (this.#fields.has(key)) this.#fields.get(key).value = before.control.value;
    }
    for (const [name, box] of this.#fixed) box.checked = earlier?.#fixed.get(name)?.checked ?? false;
    for (const field of this.#fields.values()) field.check();
  }

  #field(part, name = "") {
    return this.#fields.get(`${part} ${name}`);
  }

  #add(Kind, part, name, ...details) {
    const field = new Kind(part, ...details);
    this.#fields.set(`${part} ${name}`, field);
    return field.node;
  }

  #value(feature) {
    const { name, label, unit, levels, minimum, maximum, missing_codes: codes } = feature;
    const title = unit ? `${label} (${unit})` : label;
    const words = feature.boolean ? ["false", "true"] : levels;
    const choices = words ? choicesOf(words) : isFlag(feature) && FLAGS;
    const short = (number) => (Math.abs(number) < 1000 ? Number(number.toPrecision(3)) : Math.round(number));
    const placeholder = minimum == null ? "" : `${short(minimum)} to ${short(maximum)}`;
    const node = choices
      ? this.#add(ChoiceField, "value", name, title, choices)
      : this.#add(NumberField, "value", name, title, { placeholder, minimum, codes });
    // A value typed by hand starts another row, into which no earlier value may come back.
    this.#field("value", name).control.addEventListener("input", () => (this.#tried = []));
    this.#fixed.set(name, element("input", { type: "checkbox", ariaLabel: `${label} cannot change` }));
    node.lastChild.before(element("label", { className: "aside" }, this.#fixed.get(name), "cannot change"));
    return node;
  }

  #aim() {
    const { classes, event, horizon, subject, lowest } = this.model;
    const isChance = Boolean(classes) || horizon != null;
    const rule = (part) => (bound) => {
      if (classes && event == null && !this.#field("wanted").value) return "Choose the class first.";
      if (isChance && !(bound >= 0 && bound <= 1)) return "Give it from 0 to 1, as in 0.2.";
      const least = this.#field("at_least").value ?? -Infinity;
      return part === "at_most" && bound < least ? "This is less than the bound above it." : "";
    };
    const bounds = Object.entries({ at_least: "at least", at_most: "at most" }).map(([part, words]) => {
      const settings = { placeholder: isChance ? "0 to 1" : "", minimum: lowest };
      return this.#add(NumberField, part, "", `${classes ? "Probability" : "Prediction"} ${words}`, settings, rule(part));
    });
    if (!classes) return [...bounds, element("p", { className: "aside" }, `The prediction is of ${subject}.`)];
    const choices = [["any other", ""], ...classes.map((one) => [one, one])];
    const whose = event == null ? "" : `, or else of ${event}`;
    const note = element("p", { className: "aside" }, `The probability is that of the chosen class${whose}.`);
    return [this.#add(ChoiceField, "wanted", "", "Class", choices), ...bounds, note];
  }

  #limits(feature) {
    const { name, label, type, levels, minimum, missing_codes: codes } = feature;
    if (type === "categorical") return [];
    const rank = (end) => (levels ? levels.indexOf(end) : end);
    const rule = (part) => (end) => {
      if (!levels && codes.includes(end)) return "This is the column's code for a missing value, so it is no limit.";
      const lowest = this.#field("lowest", name).value;
      return part === "highest" && lowest != null && rank(end) < rank(lowest) ? "This is below the lowest value." : "";
    };
    const ends = Object.entries(isFlag(feature) ? {} : { lowest: "Lowest", highest: "Highest" }).map(([part, title]) =>
      levels
        ? this.#add(ChoiceField, part, name, title, choicesOf(levels), rule(part))
        : this.#add(NumberField, part, name, title, { minimum }, rule(part)),
    );
    const direction = this.#add(ChoiceField, "direction", name, "Direction", DIRECTIONS);
    return [element("fieldset", {}, element("legend", {}, label), direction, ...ends)];
  }

  // Shows every mistake beside its field, and brings the first into view.
  isValid() {
    const [first] = [...this.#fields.values()].filter((field) => !field.check());
    first?.node.closest("details")?.setAttribute("open", "");
    first?.control.focus();
    first?.node.scrollIntoView({ block: "center" });
    return !first;
  }

  // Takes away the mistakes that an edit has put right.
  recheck() {
    for (const field of this.#fields.values()) if (field.hasMistake) field.check();
  }

  request() {
    const typed = (part, name) => this.#field(part, name)?.value ?? null;
    const names = this.features.map((feature) => feature.name);
    const ranges = names.map((name) => [name, [typed("lowest", name), typed("highest", name)]]);
    const parameters = {
      fixed: names.filter((name) => this.#fixed.get(name).checked),
      within: Object.fromEntries(ranges.filter(([, ends]) => ends.some((end) => end != null))),
      reasons: this.model.reasons == null ? 0 : this.model.reasons || 4,
    };
    for (const way of ["only_up", "only_down"]) parameters[way] = names.filter((name) => typed("direction", name) === way);
    for (const part of ["wanted", "at_least", "at_most"]) parameters[part] = typed(part);
    return { instances: [Object.fromEntries(names.map((name) => [name, typed("value", name)]))], parameters };
  }

  tryOut(changes) {
    const fields = changes.map((change) => this.#field("value", change.feature));
    this.#tried.push(fields.map((field) => [field, field.control.value]));
    changes.forEach(({ suggested }, at) => (fields[at].value = suggested));
  }

  get canUndo() {
    return this.#tried.length > 0;
  }

  undo() {
    for (const [field, text] of this.#tried.pop()) field.value = text;
  }

  clear() {
    this.#tried = [];
    for (const field of this.#fields.values()) field.clear();
    for (const box of this.#fixed.values()) box.checked = false;
  }
}
