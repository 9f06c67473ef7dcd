// A simulated experiment that drifts and converts late, under three rules. The service runs it.

import { post } from "../api.js";
import { edited, html } from "../dom.js";
import * as format from "../format.js";
import { checkbox, field, restoreFields, saveFields, select, switchInput } from "../inputs/fields.js";
import { chart, exactAxis, legend, linearAxis, sized, stacked } from "../views/chart.js";

const DAY_MS = 110;
const RULES = {
  gapweight: { name: "Gapweight", about: "compares arms within each day" },
  thompson: { name: "Thompson sampling", about: "pools each arm's days" },
  even: { name: "Even split", about: "never adapts" },
};

const drift = select("Conversion rate", [["falling", "Falling"], ["steady", "Steady"], ["rising", "Rising"]]);
const delay = select("Mean time to convert", [["7", "7 days"], ["14", "14 days"], ["2", "2 days"], ["0", "None"]]);
const lift = select("Lift of the best arm", [["0.1", "+10%"], ["0.05", "+5%"], ["0.25", "+25%"]]);
const visitors = select("Visitors a day", [["10000", "10,000"], ["1000", "1,000"], ["100000", "100,000"]]);
const late = switchInput("The best arm joins after two weeks", false);
const fields = [drift, delay, lift, visitors, late];

const day = html("input", { type: "range", min: 1, "aria-label": "Day", oninput: pause });
const today = html("output", { class: "today" });
const play = html("button",
  { type: "button", class: "primary", onclick: () => (timer ? pause() : start()) }, "Play");
const figures = html("dl", { id: "losses" });
const [lossPanel, splitPanel, ratePanel] = [html("div", {}), html("div", { id: "splits" }), html("div", {})];
const [drawLosses, drawSplits, drawRates] = [lossPanel, splitPanel, ratePanel].map(sized);
const [runsNote, runNote] = [html("p", { class: "hint" }), html("p", { class: "hint" })];
let [reply, run, seed, timer] = [null, 0, 0, null];

const outputs = html("div", { id: "results", hidden: true, "data-local": true },
  html("section", { class: "panel result" },
    html("div", { class: "beside player" }, play, day, today),
    html("h2", {}, "Conversions lost to worse arms"), runsNote, figures, lossPanel),
  html("section", { class: "panel result" },
    html("div", { class: "toolbar" },
      html("h2", {}, "Where each rule sent the traffic"), runNote,
      html("button", { type: "button", onclick: nextRun }, "Next run")),
    splitPanel));

function start() {
  if (day.value === day.max) day.value = 1;
  play.textContent = "Pause";
  timer = setInterval(() => {
    day.stepUp();
    if (day.value === day.max) pause();
    else draw();
  }, DAY_MS);
  draw();
}

function pause() {
  clearInterval(timer);
  timer = null;
  play.textContent = "Play";
  draw();
}

function nextRun() {
  run = (run + 1) % reply.rules.even.splits.length;
  draw();
}

function draw() {
  const { arms, starts, rates, rules } = reply;
  const [days, runs] = [Number(day.value), rules.even.splits.length];
  const x = exactAxis(0, rates.length, 7);
  const each = Object.entries(RULES).map(([style, rule]) => ({ ...rule, ...rules[style], style }));
  const armSeries = arms.map((name, a) => (
    { name: a === arms.length - 1 ? `${name}, the best` : name, style: `arm-${a}` }));
  today.textContent = day.ariaValueText = `Day ${days} of ${rates.length}`;
  runsNote.textContent = `Against always showing the best arm. The mean of ${runs} runs; lower is better.`;
  runNote.textContent = `Run ${run + 1} of ${runs}`;

  figures.replaceChildren(...each.map(({ name, about, style, mean }) => html("div", { class: style },
    html("dt", {}, name),
    html("dd", { class: "figure" }, format.count(mean[days - 1])),
    html("dd", { class: "hint" }, about))));
  drawLosses((width) => [chart({
    width, x, xTitle: "Day", keyed: false,
    label: "The conversions that each rule has lost, by day",
    y: linearAxis([0, ...each.map(({ mean }) => mean.at(-1))]),
    yText: format.count,
    series: each.map(({ name, style, mean }) => ({
      name, style, dots: [[days, mean[days - 1]]],
      line: [[0, 0], ...mean.slice(0, days).map((lost, d) => [d + 1, lost])],
    })),
  })]);
  drawSplits(() => [legend(armSeries, "blocks"), html("div", { class: "thirds" },
    each.map(({ name, splits, lost }) => html("figure", {},
      stacked(splits[run].slice(0, days), rates.length, armSeries, `The daily split under ${name}`),
      html("figcaption", {}, html("strong", {}, name),
        html("small", {}, `${format.share(splits[run][days - 1].at(-1))} to the best arm, ` +
          `${format.count(lost[run][days - 1])} lost`)))))]);
  drawRates((width) => [html("h2", {}, "The true rates, which no rule sees"), chart({
    width, x: exactAxis(0, rates.length, 14), xTitle: "Day of the visit", height: 170,
    label: "Each arm's true conversion rate, by day",
    y: linearAxis([0, ...rates.flat()]),
    yText: format.percent,
    series: armSeries.map((series, a) => (
      { ...series, line: rates.map((row, d) => [d + 1, row[a]]).slice(starts[a]) })),
  })]);
}

function drawAfresh({ target }) {
  seed += 1;
  edited(target);
}

export default {
  name: "Replay",
  slug: "replay",
  inputs: html("div", {},
    html("section", { class: "panel" },
      html("h2", {}, "Six weeks of a simulated test"),
      html("p", { class: "about" },
        "An arm that gains traffic gains recent visitors, who have had less time to convert. Pooled " +
        "totals hold that against it. Comparing arms within each day does not."),
      html("div", { class: "pairs" }, [drift, delay, lift, visitors].map((input) => field(input))),
      html("div", { class: "beside spread" },
        checkbox(late), html("button", { type: "button", onclick: drawAfresh }, "New visitors"))),
    html("section", { class: "panel" }, ratePanel)),
  outputs,

  async answer({ signal, shown }) {
    const numbers = { delay, lift, visitors };
    const scenario = Object.fromEntries(Object.entries(numbers).map(([name, { value }]) => [name, Number(value)]));
    reply = await post("playground/replay", { ...scenario, drift: drift.value, late: late.checked, seed }, signal);
    outputs.hidden = false;
    day.max = reply.rates.length;
    day.value = day.max;
    pause();
    shown();
  },
  save: () => ({ fields: saveFields(fields), seed }),
  restore(state) {
    restoreFields(fields, state.fields);
    seed = Number(state.seed);
  },
};
