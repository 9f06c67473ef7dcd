// A table of inputs, a page at a time, whose rows can be added, removed and pasted.

import { edited, html } from "../dom.js";
import * as format from "../format.js";
import { showFaults } from "./faults.js";
import { textInput } from "./fields.js";
import { cellsOf } from "./pasted.js";

const PAGE = matchMedia("(max-width: 900px)").matches ? 6 : 12; // There, the results are below it.
const [SHORTEST_TEXT, DATE_LENGTH, CUT_TEXT] = [4, 10, 7];

/**
 * A column is {name, text}, where `text` says that it holds words. `fresh` gives a new row from
 * the rows that are there. `takesPaste(text, row, column)` may deal with a paste by itself.
 */
export function createGrid({ noun, columns, rows, fresh, takesPaste = () => false }) {
  let first = 0;
  const [body, place] = [html("div", { class: "cells" }), html("span", { class: "hint" })];
  const pageButton = (label, text, step) => html("button",
    { type: "button", "aria-label": label, onclick: () => show(first + step * PAGE) }, text);
  const [earlier, later] = [pageButton("Earlier rows", "‹", -1), pageButton("Later rows", "›", 1)];
  const pager = html("span", { class: "beside pager" }, place, earlier, later);
  const element = html("div", { class: "grid field" }, body,
    html("div", { class: "beside" },
      html("button", { type: "button", onclick: append }, `Add ${noun}`), pager));
  const inputAt = (r, c) =>
    (r >= first ? body.children[1 + r - first]?.querySelectorAll("input")[c] : undefined);

  /** Turns to the page that holds row `r`. */
  function draw(r) {
    first = PAGE * Math.floor(Math.min(r, rows.length - 1) / PAGE);
    const shown = rows.slice(first, first + PAGE);
    body.replaceChildren(
      html("div", { class: "row headings", "aria-hidden": "true" }, html("span", {}),
        columns.map(({ name, text }) => html("span", { class: text && "text" }, name))),
      ...shown.map((_, i) => drawRow(first + i)));
    pager.hidden = rows.length <= PAGE;
    place.textContent = `${first + 1}–${first + shown.length} of ${format.count(rows.length)}`;
    [earlier.disabled, later.disabled] = [first === 0, first + PAGE >= rows.length];
    fit();
  }

  function drawRow(r) {
    const cell = ({ name, text }, c) => textInput(name, rows[r][c], {
      class: text && "text",
      "aria-label": `${name}, ${noun} ${r + 1}`,
      oninput({ target }) {
        rows[r][c] = target.value;
        fit();
      },
      onpaste: (event) => paste(event, event.clipboardData, r, c),
      ondrop: (event) => paste(event, event.dataTransfer, r, c),
    });
    return html("div", { class: "row field" },
      html("span", { class: "ordinal" }, String(r + 1)),
      columns.map(cell),
      html("button", {
        type: "button", class: "remove", "aria-label": `Remove ${noun} ${r + 1}`,
        disabled: rows.length === 1, onclick: () => remove(r),
      }, "×"));
  }

  /** No number is ever clipped: a column is as wide as its longest, and the grid scrolls. */
  function fit() {
    const widths = columns.map(({ name, text }, c) => {
      const lengths = rows.slice(first, first + PAGE).map((row) => row[c].length);
      const longest = Math.max(text ? SHORTEST_TEXT : 1, ...lengths);
      const least = text && longest > DATE_LENGTH ? CUT_TEXT : longest;
      return `minmax(max(${least}ch + 15px, ${0.42 * name.length}rem), ${longest + 4}fr)`;
    });
    body.style.setProperty("--columns", widths.join(" "));
  }

  /** Shows row `r` as the result of an edit, so that any faults are marked afresh. */
  function show(r, column) {
    draw(r);
    if (column !== undefined) inputAt(Math.min(r, rows.length - 1), column).focus();
    edited(element);
  }

  function append() {
    rows.push(fresh(rows));
    show(rows.length - 1, 0);
  }

  function remove(r) {
    rows.splice(r, 1);
    show(r, 0);
  }

  /** Several cells fill the grid to the right and downward, as in a spreadsheet. */
  function paste(event, data, r, c) {
    const text = data.getData("text");
    const cells = cellsOf(text);
    if (cells.flat().length < 2) return;
    event.preventDefault();
    if (takesPaste(text, r, c)) return;
    if (cells.some((row) => c + row.length > columns.length)) {
      const message = `the pasted cells run past ${columns.at(-1).name}; paste them further left`;
      return showFaults(element, [{ target: event.target, message }]);
    }
    cells.forEach((row, i) => (rows[r + i] ??= columns.map(() => "")).splice(c, row.length, ...row));
    show(r, c);
  }

  /** A cell on another page has its message under the grid. */
  const target = (r, c) => ({
    row: r + 1,
    value: rows[r][c],
    get element() {
      return inputAt(r, c) ?? element;
    },
    get label() {
      return inputAt(r, c) ? columns[c].name : `${columns[c].name} in row ${r + 1}`;
    },
  });

  draw(0);
  return {
    element,
    columns: () => columns,
    /** The rows that are not blank, as targets for a `Reader`. */
    read(reader) {
      const filled = rows.flatMap((row, r) =>
        (row.some((text) => text.trim()) ? [row.map((_, c) => target(r, c))] : []));
      if (!filled.length) reader.refuse(element, "Fill in at least one row.");
      return filled;
    },
    save: () => rows,
    /** Throws where `texts` is no table of these columns. */
    load(texts, newColumns = columns) {
      const fits = (row) => row.length === newColumns.length && row.every((t) => typeof t === "string");
      if (!texts.length || !texts.every(fits)) throw new TypeError("not a table of these columns");
      [rows, columns] = [texts, newColumns];
      draw(0);
    },
  };
}
