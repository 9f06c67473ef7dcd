// The user's own experiment: the verdict from `/report`, and the next split from `/decide`.

import { post } from "../api.js";
import { edited, html, table } from "../dom.js";
import * as format from "../format.js";
import { explained, Reader } from "../inputs/faults.js";
import { field, restoreFields, saveFields, select, setOptions, textInput } from "../inputs/fields.js";
import { bars, decisions } from "../views/bars.js";
import { createCode } from "../views/code.js";
import { lifts, verdict } from "../views/lifts.js";
import { createTuning } from "../views/tuning.js";
import { createSource } from "./experiment-source.js";

const SOONEST = "Find a winner soonest";
const CONTROL_NAMES = /^(control|ctrl|baseline|original|default|a|0)$/i;
const RATES = { heading: "Rate", unit: "share", amount: format.percent, per: "in points of conversion rate" };
const AMOUNTS = { heading: "Mean", unit: "money", amount: format.number, per: "for each visitor" };

const source = createSource();
const data = source.table;
const control = select("Control", [["control", "control"]]);
const objective = select("Better is", [["", "Higher"], ["minimize", "Lower"]]);
const strategy = select("Goal", [["", "Earn the most"], ["identify", SOONEST]]);
const remaining = textInput("Visitors to come", "", { placeholder: "if known" });
const fields = [control, objective, strategy, remaining];

const metric = { ...RATES, takesBudget: true, takesFloor: true };
const tuning = createTuning(metric);
const code = createCode(["decide", "report"]);
const [sentence, effects, split] = ["verdict", "lifts", "split"]
  .map((id) => html("section", { id, class: "panel result", hidden: true }));
sentence.ariaLive = "polite";
const cost = html("section", { id: "cost", class: "result scrolls" });
const more = html("details", { id: "tuning", class: "panel" },
  html("summary", {}, "γ, the cost of exploring and the certificate"),
  tuning.figures, tuning.controls.element, tuning.tradeoff, cost);
// Closed, its settings do not apply, so that nothing out of sight moves the split.
more.firstChild.addEventListener("click", (event) => {
  event.preventDefault();
  more.open = !more.open;
  edited(more);
});
code.element.hidden = true;

function offerControls() {
  const arms = data.arms();
  setOptions(control, arms.map((arm) => [arm, arm]), arms.find((arm) => CONTROL_NAMES.test(arm)) ?? arms[0]);
}

function readRequests() {
  Object.assign(metric, data.hasRates() ? RATES : AMOUNTS);
  const reader = new Reader();
  const model = data.model(reader);
  const shared = objective.value ? { objective: objective.value } : {};
  const decide = {
    model: remaining.value.trim() ? { ...model, remaining: reader.number(remaining, "count") } : model,
    ...(strategy.value && { strategy: strategy.value }),
    ...shared,
    ...(more.open ? { ...tuning.controls.read(reader, data.arms().length), include: ["intervals"] }
      : { key: "visitor-1" }),
  };
  reader.finish();
  return { decide, report: { model, control: control.value, ...shared } };
}

async function answer({ signal, shown }) {
  const requests = readRequests();
  const explain = (path, message) => tuning.controls.explain(path, message) ?? data.explain(path, message);
  const [decision, report] = await Promise.all(
    ["decide", "report"].map((route) => explained(post(route, requests[route], signal), explain)));
  const sign = objective.value ? -1 : 1;
  sentence.replaceChildren(...verdict(report, { "the strategy `identify`": `the goal “${SOONEST}”` }));
  effects.replaceChildren(...lifts(report, metric, sign));
  split.replaceChildren(
    html("h2", {}, "The next split"),
    html("p", { class: "hint" },
      "Send new visitors to the arms in these shares, then come back with the new totals."),
    bars(["Arm", "Traffic"],
      decisions(decision, decision.ids, () => []).map((row) => ({ ...row, drawn: more.open && row.drawn }))));
  code.show({
    decide: { request: requests.decide, reply: decision },
    report: { request: requests.report, reply: report },
  });
  for (const element of [sentence, effects, split, code.element]) element.hidden = false;
  shown();
  if (!more.open) return;
  cost.replaceChildren(...costTable(decision, sign));
  await tuning.show(requests.decide, decision, signal);
}

/** The terms that the cost of exploring is the sum of. */
function costTable({ ids, probabilities, intervals: { means } }, sign) {
  const best = sign * Math.max(...means.map((mean) => sign * mean));
  const exactly = (value) => metric.amount(value, 4);
  return [
    html("h2", {}, "Where the cost comes from"),
    html("p", { class: "hint" },
      "The split uses these estimates. They are adjusted to the same periods, and hopeful for an arm " +
      "with little data. The last column adds up to the cost."),
    table(["Arm", "Estimate", "Gap to the best", "Traffic", "Gap × traffic"], ids.map((id, a) => {
      const gap = Math.abs(best - means[a]);
      return [html("bdi", {}, id), ...[means[a], gap].map(exactly), format.percent(probabilities[a], 4),
        exactly(gap * probabilities[a])];
    })),
  ];
}

export default {
  name: "Your experiment",
  slug: "experiment",
  inputs: html("div", {},
    source.element,
    html("section", { class: "panel pairs" }, fields.map((input) => field(input)))),
  outputs: html("div", { id: "results" }, source.notice, sentence, effects, split, more, code.element),
  answer,
  async prepare(signal) {
    await source.read(signal);
    offerControls();
  },
  save: () => ({
    ...data.save(), fields: saveFields(fields), ...(more.open && { controls: tuning.controls.save() }),
  }),
  restore(state) {
    source.restore(state.rows, state.keys);
    offerControls();
    restoreFields(fields, state.fields);
    more.open = "controls" in state;
    if (more.open) tuning.controls.restore(state.controls);
  },
};
