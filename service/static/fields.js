// The inputs that the presets are made of.

import { edited, html, uniqueId } from "./dom.js";

/** `name` starts its messages, and `loc` is the part of the request that it fills. */
export function textInput(name, value, loc, attributes = {}) {
  return html("input", {
    type: "text", value, spellcheck: "false", autocapitalize: "off",
    "data-name": name, "data-loc": loc, ...attributes,
  });
}

/** An input under its label, with any buttons beside it. */
export function field(input, hint, ...buttons) {
  input.id = uniqueId();
  return html("div", { class: "field" },
    html("label", { for: input.id }, input.dataset.name),
    html("div", { class: "beside" }, input, buttons),
    hint && html("p", { class: "hint" }, hint));
}

export const checkbox = (input, label) => html("label", { class: "check" }, input, label);

const MOST_ROWS = 30;

/**
 * Rows of inputs that can be added and removed.
 *
 * A column is {name, loc, wide}, where `loc` gives a cell's place in the request from its row's
 * index. `fresh` gives a new row's text from the rows that are there.
 */
export function editableRows({ noun, columns, rows, fresh, numbered = false }) {
  const body = html("div", {});
  const add = html("button", { type: "button", onclick: append }, `Add ${noun}`);
  const inputs = () => [...body.children].map((row) => [...row.querySelectorAll("input")]);

  function build(texts) {
    const row = html("div", { class: "row field" },
      numbered && html("span", { class: "ordinal" }),
      columns.map(({ name, wide }, i) => textInput(name, texts[i], "", { class: wide && "wide" })),
      html("button", { type: "button", class: "remove", onclick: () => remove(row) }, "×"));
    return row;
  }

  function append() {
    body.append(build(fresh(inputs().map((row) => row.map((input) => input.value)))));
    renumber();
    inputs().at(-1)[0].focus();
    edited(body);
  }

  function remove(row) {
    const neighbour = row.nextElementSibling ?? row.previousElementSibling;
    row.remove();
    renumber();
    neighbour.querySelector("input").focus();
    edited(body);
  }

  function renumber() {
    [...body.children].forEach((row, index) => {
      row.querySelectorAll("input").forEach((input, i) => {
        input.dataset.loc = columns[i].loc(index);
        input.ariaLabel = `${columns[i].name}, ${noun} ${index + 1}`;
      });
      row.querySelector("button").ariaLabel = `Remove ${noun} ${index + 1}`;
      row.querySelector("button").disabled = body.children.length === 1;
    });
    add.disabled = body.children.length >= MOST_ROWS;
  }

  body.append(...rows.map(build));
  renumber();
  const widths = columns.map(({ wide }) => `minmax(0, ${wide ? 1.3 : 1}fr)`).join(" ");
  const element = html("div",
    { class: "rows field", "data-loc": "model", "--columns": (numbered ? "1.2em " : "") + widths },
    html("div", { class: "row headings", "aria-hidden": "true" },
      numbered && html("span", {}),
      columns.map(({ name, wide }) => html("span", { class: wide && "wide" }, name))),
    body,
    add);
  return { element, inputs };
}
