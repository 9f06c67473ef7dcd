// The playground: reads the inputs, asks the service, and shows its answer or its refusal.
//
// An example has a `name`, a `slug`, and the elements `inputs` and `outputs`, which keep their
// state while another is shown. `save()` gives its inputs as JSON, and `restore(state)` takes them.
// `answer({signal, shown})` fills the outputs, and calls `shown` once they match the inputs. It
// throws a `Refusal` for inputs at fault. The optional `prepare(signal)` may first change the inputs.

import { createAccess } from "./access.js";
import { readAddress, writeAddress } from "./address.js";
import { Failure } from "./api.js";
import { tabs } from "./dom.js";
import experiment from "./examples/experiment.js";
import finite from "./examples/finite.js";
import lake from "./examples/lake.js";
import price from "./examples/price.js";
import replay from "./examples/replay.js";
import { Refusal, showFaults } from "./inputs/faults.js";

const TYPING_PAUSE_MS = 250;
const SLIDER_PERIOD_MS = 100;
const SLOW_MS = 2000;

const [main, inputs, outputs, trouble, unread, nav] =
  ["main", "#inputs", "#outputs", "#trouble", "#unread", "#examples"].map((s) => document.querySelector(s));
const access = createAccess(document.getElementById("access"), update);
const examples = [experiment, replay, price, finite, lake];
const samples = new Map(examples.map((each) => [each, JSON.stringify(each.save())]));

let example;
let timer = null;
let latest = new AbortController();
/** What the next update does to the browser's history: "pushState", "replaceState" or nothing. */
let entry = null;

function open(chosen) {
  example = chosen;
  nav.querySelectorAll("input")[examples.indexOf(chosen)].checked = true;
  document.title = `${chosen.name} · Gapweight playground`;
  inputs.replaceChildren(chosen.inputs);
  outputs.replaceChildren(chosen.outputs);
  update();
}

async function followAddress() {
  const signal = begin();
  const { slug, state } = await readAddress();
  if (signal.aborted) return;
  const chosen = examples.find((each) => each.slug === slug) ?? examples[0];
  const sample = () => JSON.parse(samples.get(chosen));
  try {
    chosen.restore(state === undefined ? sample() : state);
    unread.hidden = true;
  } catch { // An address may hold anything.
    chosen.restore(sample());
    unread.hidden = false;
  }
  entry = null;
  open(chosen);
}

/** Waits for a pause in typing, but follows a slider while it moves. */
function schedule({ target, detail }) {
  if (target.closest("[data-local]")) return;
  unread.hidden = true;
  entry = detail?.isNew ? "pushState" : entry ?? "replaceState";
  if (target.type === "range") {
    markStale();
    timer ??= setTimeout(update, SLIDER_PERIOD_MS);
  } else {
    begin();
    timer = setTimeout(update, target.matches("[type=text], textarea") ? TYPING_PAUSE_MS : 0);
  }
}

/** Gives up whatever is under way, and returns the signal for what follows. */
function begin() {
  clearTimeout(timer);
  timer = null;
  latest.abort();
  markStale();
  return (latest = new AbortController()).signal;
}

function markStale() {
  main.ariaBusy = "true";
  outputs.classList.add("outdated");
}

async function update() {
  const signal = begin();
  const slow = setTimeout(() => signal.aborted || tell("Waiting for the service…"), SLOW_MS);
  trouble.hidden = true;
  try {
    await example.prepare?.(signal);
    await remember(signal);
    await example.answer({ signal, shown });
    trouble.hidden = true;
  } catch (error) {
    if (signal.aborted) return;
    fail(error);
  } finally {
    clearTimeout(slow);
  }
  if (timer === null) main.ariaBusy = "false";
}

async function remember(signal) {
  if (!entry) return;
  const text = JSON.stringify(example.save());
  await writeAddress(entry, example.slug, text === samples.get(example) ? "" : text, signal);
  entry = null;
}

function shown() {
  access.accepted();
  showFaults(main, []);
  outputs.classList.remove("outdated");
}

function fail(error) {
  if (!(error instanceof Refusal || error instanceof Failure)) throw error;
  const faults = error.faults ?? [];
  showFaults(main, faults);
  if (error.status === 401) {
    trouble.hidden = true;
    access.ask();
  } else if (faults.length) {
    tell("The results are out of date until the marked input is mended.", "Show it");
  } else tell(error.message, "Try again");
}

function tell(message, action) {
  trouble.hidden = false;
  trouble.querySelector("p").textContent = message;
  Object.assign(trouble.querySelector("button"), { textContent: action, hidden: !action });
}

trouble.querySelector("button").addEventListener("click", () => {
  const fault = main.querySelector(".fault");
  if (!fault) return update();
  fault.scrollIntoView({ block: "center" });
  main.querySelector("[aria-invalid]").focus({ preventScroll: true });
});

const names = examples.map(({ name }) => name);
nav.append(...tabs(names, names[0], (name) => {
  entry = "pushState";
  unread.hidden = true;
  open(examples[names.indexOf(name)]);
}));
main.addEventListener("input", schedule);
addEventListener("hashchange", followAddress);
followAddress();
