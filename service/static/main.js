// The playground: reads the inputs, asks the service, and shows its answer or its refusal.
//
// A preset has a `name`, a `slug`, a line `about` it and its `inputs`. `model(reader)` reads them,
// and `split` and the optional `picture` draw a reply. `amount` writes a reward, `unit` reads one,
// and `per` says what it is measured in. The rest is for `createControls`.

import { createAccess } from "./access.js";
import { Failure, post } from "./api.js";
import { createControls } from "./controls.js";
import { html, tabs } from "./dom.js";
import { locate, Reader, showFaults } from "./faults.js";
import ab from "./preset-ab.js";
import finite from "./preset-finite.js";
import lake from "./preset-lake.js";
import price from "./preset-price.js";
import { clearResults, setOutdated, showCurve, showReply } from "./results.js";

const TYPING_PAUSE_MS = 250;
const SLIDER_PERIOD_MS = 60;

const main = document.querySelector("main");
const trouble = document.getElementById("trouble");
const access = createAccess(document.getElementById("access"), update);
const examples = [ab, price, finite, lake].map(createExample);

let example;
let timer = null;
let latest = new AbortController();

/** A preset with its form, which keeps the user's edits while another is shown. */
function createExample(preset) {
  const controls = createControls(preset);
  const form = html("form",
    { autocomplete: "off", oninput: schedule, onsubmit: (event) => event.preventDefault() },
    html("section", { class: "panel" },
      html("h2", {}, preset.name), html("p", { class: "about" }, preset.about), preset.inputs),
    controls.element);
  return { preset, controls, form, analysis: null };
}

function open(chosen) {
  example = chosen;
  document.getElementById("inputs").replaceChildren(example.form);
  clearResults();
  update();
}

/** Waits for a pause in typing, but follows a slider while it moves. */
function schedule({ target }) {
  main.ariaBusy = "true";
  if (target.type === "range") timer ??= setTimeout(update, SLIDER_PERIOD_MS);
  else {
    latest.abort();
    clearTimeout(timer);
    timer = setTimeout(update, target.matches("[type=text], textarea") ? TYPING_PAUSE_MS : 0);
  }
}

async function update() {
  clearTimeout(timer);
  timer = null;
  latest.abort();
  const { signal } = (latest = new AbortController());
  main.ariaBusy = "true";
  trouble.hidden = true;
  try {
    await answer(example, signal);
  } catch (error) {
    if (signal.aborted) return;
    if (!(error instanceof Failure)) throw error;
    const faults = error.status === 422 ? locate(example.form, error.detail) : [];
    refuse(example.form, faults);
    if (error.status === 401) access.ask();
    else if (!faults.length) report(error.message);
  }
  if (timer === null) main.ariaBusy = "false";
}

async function answer(example, signal) {
  const { preset, controls, form } = example;
  const reader = new Reader();
  const request = { model: preset.model(reader), ...controls.read(reader) };
  if (preset.include) request.include = preset.include;
  if (reader.faults.length) return refuse(form, reader.faults);

  const reply = await post("decide", request, signal);
  access.accepted();
  showFaults(form, []);
  showReply(preset, request, reply);
  controls.follow(reply, request);

  const problem = { model: request.model, guardrails: request.guardrails };
  const text = JSON.stringify(problem); // The curve does not depend on γ, the budget or the key.
  if (example.analysis?.text !== text) {
    try {
      example.analysis = { text, ...(await post("analyze", problem, signal)) };
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      return report(`The trade-off curve is missing. ${error.message}`);
    }
    controls.span(example.analysis.curve);
  }
  showCurve(example.analysis.curve, controls.setGamma);
}

function refuse(form, faults) {
  setOutdated(true);
  showFaults(form, faults);
}

function report(message) {
  trouble.hidden = false;
  trouble.querySelector("p").textContent = message;
}

const first = examples.find(({ preset }) => `#${preset.slug}` === location.hash) ?? examples[0];
const names = examples.map(({ preset }) => preset.name);
document.getElementById("presets").append(...tabs(names, first.preset.name, (name) => {
  open(examples[names.indexOf(name)]);
  history.replaceState(null, "", `#${example.preset.slug}`);
}));
trouble.querySelector("button").addEventListener("click", update);
open(first);
