// What every solved example shares: how much to explore, the floor, and the key of the draw.

import { edited, html, uniqueId } from "../dom.js";
import * as format from "../format.js";
import { checkbox, field, restoreFields, saveFields, switchInput, textInput } from "./fields.js";

const SLIDER_STEPS = 120;

/** One way to set the scale: a radio button, a number, and a logarithmic slider for it. */
function dial(radio, show, hint) {
  const { name } = radio.dataset;
  const choose = () => (radio.checked = true);
  const input = textInput(`${name} value`, "", { "aria-label": `${name} value`, oninput: choose });
  let [low, high, current] = [1, 1, 1];
  const slider = html("input", {
    type: "range", max: SLIDER_STEPS, disabled: true, "aria-label": `${name} slider`,
    oninput: () => set(low * (high / low) ** (slider.value / SLIDER_STEPS)),
  });

  function set(value) {
    choose();
    input.value = slider.ariaValueText = show(value);
  }

  function place() {
    if (slider === document.activeElement) return;
    const position = Math.log(Math.max(current, low) / low) / Math.log(high / low);
    slider.value = Math.round(SLIDER_STEPS * position);
  }

  return {
    radio,
    input,
    set,
    element: html("div", { class: "dial field" },
      checkbox(radio), slider, input, html("p", { class: "hint" }, hint)),
    /** Shows a reply's value, without ever changing what the user has typed. */
    follow(value) {
      current = value;
      if (!radio.checked) input.value = show(value);
      slider.ariaValueText = input.value;
      place();
    },
    span(least, most) {
      [low, high] = [least, most];
      slider.disabled = false;
      place();
    },
  };
}

/** `preset.gamma` is the γ to open on. Without one, the model sets its own. */
export function createControls(preset) {
  const group = uniqueId();
  const radio = (name) => switchInput(name, false, { type: "radio", name: group });
  const automatic = preset.gamma === undefined && radio("Automatic");
  const gamma = dial(radio("γ"), format.number, "As a rule, larger explores less.");
  const budget = preset.takesBudget &&
    dial(radio("Budget"), (value) => preset.amount(value), "The most that exploring may cost.");
  const floor = preset.takesFloor && textInput("Floor", "", { placeholder: "such as 5%" });
  const key = textInput("Draw key", "visitor-1", { class: "text" });
  const dials = [gamma, budget].filter(Boolean);
  const fields = [automatic, ...dials.map((each) => each.radio), floor, key].filter(Boolean);

  if (automatic) automatic.checked = true;
  else gamma.set(preset.gamma);

  function drawAgain() {
    key.value = key.value.replace(/\d*$/, (digits) => BigInt(digits) + 1n);
    edited(key);
  }

  const element = html("div", { class: "controls" },
    html("fieldset", {},
      html("legend", {}, html("h2", {}, "How much to explore")),
      automatic && html("div", { class: "field" },
        checkbox(automatic), html("p", { class: "hint" }, "γ is set from the table.")),
      dials.map((each) => each.element)),
    html("div", {},
      floor && field(floor, "The least share that each one gets."),
      field(key, "The same key and split give the same draw.",
        html("button", { type: "button", onclick: drawAgain }, "Draw again"))));

  /** The request's fields, for a model of `size` decisions. */
  function read(reader, size) {
    const request = {};
    if (gamma.radio.checked) {
      request.gamma = reader.number(gamma.input, "plain");
      if (request.gamma <= 0) reader.refuse(gamma.input, "must be above 0");
    } else if (budget && budget.radio.checked) {
      request.regret_budget = reader.number(budget.input, preset.unit);
      if (request.regret_budget < 0) reader.refuse(budget.input, "cannot be negative");
    }
    if (floor && floor.value.trim()) {
      const least = reader.number(floor, "share");
      if (least < 0 || least * size > 1) {
        const most = format.percent(format.rounded(1 / size, Math.floor));
        reader.refuse(floor, `must be from 0% to ${most}, as ${size} share the traffic`);
      }
      request.guardrails = { floor: least };
    }
    if (!key.value) reader.refuse(key, "cannot be empty");
    return { ...request, key: key.value };
  }

  return {
    element,
    read,
    /** The service's refusal of one of these fields, or undefined for any other. */
    explain([name], message) {
      const least = name === "regret_budget" && /possible is (\S+)/.exec(message)?.[1];
      const target = { gamma: gamma.input, regret_budget: budget.input, guardrails: floor, key }[name];
      if (least) message = `must be at least ${preset.amount(format.rounded(Number(least), Math.ceil))}`;
      return target && { target, message };
    },
    save: () => saveFields([...fields, ...dials.filter((d) => d.radio.checked).map((d) => d.input)]),
    restore: (values) => restoreFields([...fields, ...dials.map((each) => each.input)], values),
    setGamma(value) {
      gamma.set(value);
      edited(element);
    },
    follow(reply, query) {
      gamma.follow(reply.gamma);
      if (budget) budget.follow(query.regret_budget ?? reply.expected_gap);
    },
    /** Fits the sliders to a curve, so that every budget on the slider can be met. */
    span(curve) {
      gamma.span(curve[0].gamma, curve.at(-1).gamma);
      const gaps = curve.map((point) => point.expected_gap);
      const most = Math.max(...gaps) || 1;
      const least = Math.max(1.01 * Math.min(...gaps), most / 1000); // 1.01 outweighs rounding.
      if (budget) budget.span(least, Math.max(most, 1.01 * least));
    },
  };
}
