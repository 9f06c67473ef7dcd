// The single inputs that the examples are made of. Each has a `data-name`, which labels it, starts
// its messages, and keys its value in the address.

import { html, uniqueId } from "../dom.js";
import { showFaults } from "./faults.js";
import { cellsOf } from "./pasted.js";

export function textInput(name, value, attributes = {}) {
  return html("input", {
    type: "text", value, spellcheck: "false", autocapitalize: "off", autocomplete: "off",
    "data-name": name, onpaste: refuseCells, ...attributes,
  });
}

/** A browser would join 950 and 120 with a space, which reads as one number. */
function refuseCells(event) {
  if (cellsOf(event.clipboardData.getData("text")).flat().length < 2) return;
  event.preventDefault();
  const { target } = event;
  showFaults(target.closest(".field"), [{ target, message: "takes one cell, and that was several" }]);
}

/** `options` is a list of [value, text]. */
export function select(name, options) {
  const element = html("select", { "data-name": name });
  setOptions(element, options);
  return element;
}

/** Keeps the choice where it is still offered, and otherwise takes `otherwise`. */
export function setOptions(element, options, otherwise = options[0]?.[0]) {
  const chosen = options.some(([value]) => value === element.value) ? element.value : otherwise;
  element.replaceChildren(...options.map(([value, text]) => new Option(text, value)));
  element.value = chosen;
}

export const switchInput = (name, checked, attributes = {}) =>
  html("input", { type: "checkbox", checked, "data-name": name, ...attributes });

/** An input under its label, with anything else beside it. */
export function field(input, hint, ...beside) {
  input.id = uniqueId();
  return html("div", { class: "field" },
    html("label", { for: input.id }, input.dataset.name),
    html("div", { class: "beside" }, input, beside),
    hint && html("p", { class: "hint" }, hint));
}

export const checkbox = (input, label = input.dataset.name) =>
  html("label", { class: "check" }, input, label);

const isSwitch = (input) => input.type === "checkbox" || input.type === "radio";

export function saveFields(inputs) {
  return Object.fromEntries(
    inputs.map((input) => [input.dataset.name, isSwitch(input) ? input.checked : input.value]));
}

export function restoreFields(inputs, values) {
  for (const input of inputs) input[isSwitch(input) ? "checked" : "value"] = values[input.dataset.name] ?? "";
}
