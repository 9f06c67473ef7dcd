// What every preset shares: how much to explore, the floor, and the key of the draw.

import { edited, html, uniqueId } from "./dom.js";
import { checkbox, field, textInput } from "./fields.js";
import * as format from "./format.js";

const SLIDER_STEPS = 120;

/** One way to set the scale: a radio button, a number, and a logarithmic slider for it. */
function dial(radio, name, loc, unit, show, hint) {
  const choose = () => (radio.checked = true);
  const input = textInput(name, "", loc, { "aria-label": `${name} value`, oninput: choose });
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
    set,
    element: html("div", { class: "dial field" },
      checkbox(radio, name), slider, input, html("p", { class: "hint" }, hint)),
    read: (reader) => ({ [loc]: reader.number(input, unit) }),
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
  const radio = () => html("input", { type: "radio", name: group });
  const automatic = preset.gamma === undefined && radio();
  const gamma = dial(radio(), "γ", "gamma", "plain", format.number,
    "As a rule, larger explores less.");
  const budget = preset.takesBudget && dial(radio(), "Budget", "regret_budget", preset.unit,
    preset.amount, "The most that exploring may cost.");
  const floor = preset.takesFloor &&
    textInput("Floor", "", "guardrails", { placeholder: "none, or such as 5%" });
  const key = textInput("Draw key", "visitor-1", "key");

  if (automatic) automatic.checked = true;
  else gamma.set(preset.gamma);

  function drawAgain() {
    key.value = key.value.replace(/\d*$/, (digits) => BigInt(digits) + 1n);
    edited(key);
  }

  const element = html("section", { class: "panel" },
    html("fieldset", {},
      html("legend", {}, html("h2", {}, "How much to explore")),
      automatic && html("div", { class: "field" },
        checkbox(automatic, "Automatic"), html("p", { class: "hint" }, "γ is set from the counts.")),
      gamma.element,
      budget && budget.element),
    floor && field(floor, "The least share that each one gets."),
    field(key, "The same key always gives the same draw.",
      html("button", { type: "button", onclick: drawAgain }, "Draw again")));

  return {
    element,
    read: (reader) => ({
      ...[gamma, budget].find((each) => each && each.radio.checked)?.read(reader),
      ...(floor && floor.value.trim() && { guardrails: { floor: reader.number(floor, "share") } }),
      key: key.value,
    }),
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
