// The page holds nothing about any model: it asks the API, with the token if there is one.
// One job runs at a time. Starting another aborts it, so a late reply can never draw.

import { element, Form } from "./form.js";

const LIST_MILLISECONDS = 5000;

const byId = (id) => document.getElementById(id);
const forms = new Map(); // By model, so that nothing typed for one reaches another.
let token = "";
let form = null; // That of the chosen model, once it has loaded.
let job = new AbortController();
let again = null; // The job to repeat after a failure, or with a new token.

class NeedsToken extends Error {}

async function run(action) {
  job.abort();
  const { signal } = (job = new AbortController());
  const hadFocus = document.activeElement !== document.body;
  again = action;
  [byId("error").hidden, byId("busy").hidden] = [true, false];
  try {
    await action((path, body) => call(path, body, signal));
  } catch (error) {
    if (signal.aborted) return;
    byId("error").firstChild.textContent = error.message;
    [byId("error").hidden, byId("retry").hidden] = [!error.message, error instanceof NeedsToken];
    if (error instanceof NeedsToken) byId("token").select();
  }
  if (signal.aborted) return;
  byId("busy").hidden = true;
  if (hadFocus) restoreFocus();
}

// The control that started a job may be gone when it ends, as Try it, Undo and Try again are.
function restoreFocus() {
  const isUsable = (node) => node && node !== document.body && node.checkVisibility() && !node.matches(":disabled");
  if (isUsable(document.activeElement)) return;
  const heirs = [byId("retry"), byId("answer"), byId("row").querySelector("input, select")];
  heirs.find(isUsable)?.focus({ preventScroll: true });
}

// A reply's JSON or its picture, with the fingerprint of the model that gave it.
async function call(path, body, signal) {
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  let reply, text;
  try {
    reply = await fetch(path, { method: body ? "POST" : "GET", headers, body: JSON.stringify(body), signal });
    text = await reply.text();
  } catch {
    throw new Error("The service cannot be reached.");
  }
  signal.throwIfAborted();
  byId("sign-in").hidden = reply.status !== 401;
  if (reply.status === 401) throw new NeedsToken(token && "That is not the service's token.");
  const type = reply.headers.get("Content-Type");
  const content = type === "application/json" ? JSON.parse(text) : null;
  if (reply.ok && type === "image/svg+xml") {
    const svg = new DOMParser().parseFromString(text, type).documentElement;
    return { svg, fingerprint: reply.headers.get("Bitao-Fingerprint") };
  }
  if (reply.ok && content) return content;
  throw new Error(content?.error ?? `The service did not answer (status ${reply.status}).`);
}

const modelPath = () => `v1/models/${encodeURIComponent(byId("model").value)}`;

async function start(ask) {
  await listModels(ask);
  if (!byId("model").length) throw new Error("No model is in service.");
  byId("choice").hidden = false;
  again = openModel;
  await openModel(ask);
}

// The chosen model stays in the list when it is withdrawn, so that the form never changes hands unasked.
async function listModels(ask) {
  const { models } = await ask("v1/models");
  const list = byId("model");
  const options = models.map((name) => new Option(name, name, false, name === list.value));
  if (list.value && !models.includes(list.value)) {
    options.push(new Option(`${list.value} (withdrawn)`, list.value, false, true));
  }
  const texts = (all) => JSON.stringify([...all].map((option) => option.text));
  if (texts(options) !== texts(list.options)) list.replaceChildren(...options);
}

// Outside the jobs, and silent on a failure, which the next job will report.
function refreshList() {
  if (document.hidden || byId("choice").hidden) return;
  listModels((path) => call(path, undefined, job.signal)).catch(() => {});
}

async function openModel(ask) {
  form = null;
  [byId("work").hidden, byId("about").textContent] = [true, ""];
  showModel(await ask(modelPath()));
  await draw(ask);
}

function showModel(model) {
  const earlier = forms.get(model.name);
  form = earlier?.model.fingerprint === model.fingerprint ? earlier : new Form(model, earlier);
  forms.set(model.name, form);
  for (const part of ["fields", "aim", "limits"]) byId(part).replaceChildren(...form[part]);
  byId("limits").parentElement.hidden = !form.limits.length;
  const unused = model.features.filter((feature) => !feature.required).map((feature) => feature.label);
  const more = unused.length > 12 ? ` and ${unused.length - 12} more` : "";
  byId("unused").textContent = unused.length ? `The model does not use ${unused.slice(0, 12).join(", ")}${more}.` : "";
  const about = [`Predicts ${model.subject}`, `${model.kind} of ${model.size}`, `fingerprint ${model.fingerprint.slice(0, 12)}`];
  byId("about").textContent = about.join("; ");
  byId("tree").replaceChildren();
  [byId("stale").hidden, byId("reply").hidden, byId("work").hidden] = [!model.stale, true, false];
  setOutdated(false);
}

function setOutdated(isOutdated) {
  const hasAnswer = !byId("reply").hidden;
  byId("work").classList.toggle("outdated", isOutdated && hasAnswer);
  byId("reply").disabled = isOutdated;
  byId("undo").hidden = !form.canUndo;
  const outdated = isOutdated ? "This prediction is not for the form as it stands. Press Explain." : "";
  byId("hint").textContent = hasAnswer ? outdated : "Fill in a row to see its prediction, why, and what would change it.";
}

async function draw(ask, leaf) {
  const figure = byId("tree");
  const query = `width=${Math.max(figure.clientWidth, 300)}${leaf == null ? "" : `&leaf=${leaf}`}`;
  const { svg, fingerprint } = await ask(`${modelPath()}/tree.svg?${query}`);
  if (fingerprint !== form.model.fingerprint) return;
  figure.replaceChildren(svg);
  const [lit, frame] = [svg.querySelector(".lit") ?? svg, figure].map((part) => part.getBoundingClientRect());
  figure.scrollLeft += lit.left + lit.width / 2 - frame.left - frame.width / 2;
}

async function explain(ask) {
  setOutdated(true);
  if (!form.isValid()) return;
  await listModels(ask);
  const model = await ask(modelPath());
  byId("stale").hidden = !model.stale;
  const isSame = model.fingerprint === form.model.fingerprint;
  const reply = isSame && (await ask(`${modelPath()}:explain`, form.request()));
  if (reply.fingerprint !== form.model.fingerprint) {
    await openModel(ask);
    throw new Error("The model has been replaced. Your values are kept: check them, and try again.");
  }
  showAnswer(reply.explanations[0]);
  await draw(ask, reply.explanations[0].leaf);
}

async function clear(ask) {
  form.clear();
  byId("reply").hidden = true;
  byId("tree").replaceChildren();
  setOutdated(false);
  byId("row").querySelector("input, select")?.focus();
  await draw(ask);
}

function fill(id, items) {
  byId(id).replaceChildren(...items.map((children) => element("li", {}, ...[children].flat())));
  byId(id).parentElement.hidden = !items.length;
}

const aside = (text) => element("div", { className: "aside" }, text);

// A condition, and under it the row's values unless they say the same.
const stepParts = ({ words, detail }) => [element("div", {}, words), ...(detail === words ? [] : [aside(detail)])];

// The bin of each of a scorecard's characteristics that applies to the row.
function pointLines({ conditions, start, points: total }) {
  const line = (points, ...parts) => [element("b", {}, points), element("div", {}, ...parts)];
  const lines = conditions
    .filter(({ points }) => points)
    .map((step) => line(step.points > 0 ? `+${step.points}` : step.points, ...stepParts(step)));
  const idle = conditions.filter(({ points }) => !points).map(({ words }) => words);
  if (idle.length) lines.push(line("", aside(`No points for ${idle.join("; ")}.`)));
  return [line(start, "Start"), ...lines, line(total, "Total")];
}

function showAnswer(answer) {
  const hasPoints = answer.points != null;
  [byId("answer").textContent, byId("evidence").textContent] = answer.summary.split("\n");
  byId("warning").textContent = answer.warning;
  fill("path", hasPoints ? [] : answer.conditions.map(stepParts));
  fill("points", hasPoints ? pointLines(answer) : []);
  byId("support-title").textContent = `Reasons for ${answer.prediction}`;
  fill("support", answer.support);
  byId("reasons-title").textContent = answer.reasons_for == null ? "Reasons" : `Reasons for ${answer.reasons_for}`;
  fill("reasons", answer.reasons);
  fill("counterfactuals", answer.counterfactuals.map(suggestion));
  const unreasoned = form.model.reasons == null ? [form.model.why_no_reasons] : [];
  fill("notes", [...answer.notes.filter((note) => note !== answer.warning), ...unreasoned]);
  byId("tree").replaceChildren();
  byId("reply").hidden = false;
  setOutdated(false);
  const { top } = byId("result").getBoundingClientRect();
  if (top < 0 || top > innerHeight / 2) byId("result").scrollIntoView();
}

function suggestion({ text, changes }) {
  const onclick = () => (form.tryOut(changes), run(explain));
  return [text, element("button", { type: "button", onclick }, "Try it")];
}

const submitted = (action) => (event) => (event.preventDefault(), action());

byId("model").onchange = () => run(openModel);
byId("row").onsubmit = submitted(() => run(explain));
byId("row").oninput = () => {
  if (again === explain) {
    job.abort();
    byId("busy").hidden = true;
  }
  form.recheck();
  setOutdated(true);
};
byId("undo").onclick = () => (form.undo(), run(explain));
byId("clear").onclick = () => run(clear);
byId("retry").onclick = () => run(again);
byId("sign-in").onsubmit = submitted(() => {
  token = byId("token").value.trim();
  run(again);
});
byId("model").onfocus = onfocus = refreshList;
setInterval(refreshList, LIST_MILLISECONDS);
run(start);
