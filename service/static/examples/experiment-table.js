// The table of an experiment: its columns, its sample, and how it becomes a model.

import { createGrid } from "../inputs/grid.js";
import { cellsOf, isHeaded } from "../inputs/pasted.js";

const COLUMNS = {
  period: { name: "Period", text: true },
  arm: { name: "Arm", text: true },
  visitors: { name: "Visitors", unit: "count" },
  conversions: { name: "Conversions", unit: "count" },
  total: { name: "Total", unit: "money" },
  squares: { name: "Squares", unit: "plain" },
  settled: { name: "Settled", text: true },
};
const USUAL = ["period", "arm", "visitors", "conversions"];

// The split leans to blue as the week goes on, while recent visitors have had less time to convert.
export const SAMPLE = [
  ["Mon", "control", "6,020", "372"], ["Mon", "blue", "5,980", "431"], ["Mon", "green", "6,000", "414"],
  ["Tue", "control", "4,100", "224"], ["Tue", "blue", "8,350", "537"], ["Tue", "green", "5,550", "347"],
  ["Wed", "control", "3,050", "131"], ["Wed", "blue", "9,900", "489"], ["Wed", "green", "5,050", "246"],
  ["Thu", "control", "2,200", "55"], ["Thu", "blue", "11,300", "349"], ["Thu", "green", "4,500", "137"],
];
export const EMPTY = [["", "control", "0", "0"], ["", "variant", "0", "0"]];

const SETTLED = { yes: true, true: true, 1: true, no: false, false: false, 0: false };

/** `onTable(text)` gets a paste that is a whole table, and says whether it could use it. */
export function createTable(onTable) {
  let keys = USUAL;
  const columnsOf = (names) => names.map((key) => COLUMNS[key]);
  const isUntouched = () => [SAMPLE, EMPTY].some((rows) => String(rows) === String(grid.save()));
  const grid = createGrid({
    noun: "row",
    columns: columnsOf(keys),
    rows: structuredClone(SAMPLE),
    fresh: (rows) => keys.map((key, c) => (key === "period" ? rows.at(-1)[c] : "")),
    // Whole rows at the top of the sample take its place, so that none of it stays among them.
    takesPaste: (text, row, column) =>
      (isHeaded(cellsOf(text)) || (row === 0 && column < 2 && isUntouched())) && onTable(text),
  });
  let read = [];

  function load(rows, names = USUAL) {
    if (!["arm", "visitors"].every((key) => names.includes(key)) || !names.every((key) => key in COLUMNS)) {
      throw new TypeError("not the columns of an experiment");
    }
    grid.load(structuredClone(rows), columnsOf(names));
    keys = names;
  }

  function value(reader, key, cell) {
    const text = cell.value.trim();
    if (COLUMNS[key].unit) return reader.number(cell, COLUMNS[key].unit);
    if (!text && key === "period") return reader.refuse(cell, "fill it in every row, or in none");
    if (!text) return reader.refuse(cell, "cannot be empty");
    if (key !== "settled") return text;
    return Object.hasOwn(SETTLED, text.toLowerCase()) ? SETTLED[text.toLowerCase()]
      : reader.refuse(cell, "must be yes or no");
  }

  return {
    element: grid.element,
    hasRates: () => keys.includes("conversions"),
    isSample: () => String(SAMPLE) === String(grid.save()),
    load,
    save: () => ({ keys, rows: grid.save() }),

    /** Takes an `experiment`'s columns. */
    loadModel(model) {
      const names = Object.keys(COLUMNS).filter((key) => key === "period" || model[key]);
      const text = (item = "") => (typeof item === "boolean" ? (item ? "yes" : "no") : String(item));
      load(model.arm.map((_, r) => names.map((key) => text(model[key]?.[r]))), names);
    },

    /** Takes rows with no headings, of arm, visitors and conversions, perhaps after a period. */
    loadCells(cells) {
      const rows = cells.filter((row) => row.some(Boolean)).map((row) => (row.length === 3 ? ["", ...row] : row));
      const fits = rows.length > 1 && rows.every((row) => row.length === USUAL.length);
      if (fits) load(rows);
      return fits;
    },

    arms: () => [...new Set(grid.save().map((row) => row[keys.indexOf("arm")].trim()))].filter(Boolean),

    model(reader) {
      read = grid.read(reader);
      const isUsed = (key, c) => key !== "period" || read.some((row) => row[c].value.trim());
      const used = [...keys.entries()].filter(([c, key]) => isUsed(key, c));
      const model = { kind: "experiment", ...Object.fromEntries(used.map(([, key]) => [key, []])) };
      for (const row of read) {
        for (const [c, key] of used) model[key].push(value(reader, key, row[c]));
        if (model.conversions?.at(-1) > model.visitors.at(-1)) {
          reader.refuse(row[keys.indexOf("conversions")], "cannot be more than the visitors");
        }
      }
      return model;
    },

    explain([, key, index], message) {
      const cell = read[index]?.[keys.indexOf(key)];
      const about = keys.includes(key) ? `${COLUMNS[key].name}: ` : "";
      return cell ? { target: cell, message } : { target: grid.element, message: about + message };
    },
  };
}
