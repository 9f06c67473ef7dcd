// Where an experiment's table comes from: the sample, pasted cells, or a file. The service reads
// a file, and anything pasted with headings.

import { post } from "../api.js";
import { edited, html } from "../dom.js";
import { explained, Refusal } from "../inputs/faults.js";
import { field, select, setOptions } from "../inputs/fields.js";
import { cellsOf, isHeaded } from "../inputs/pasted.js";
import { createTable, EMPTY, SAMPLE } from "./experiment-table.js";

const MOST_BYTES = 50e6;
const PASTED = "Pasted cells";
const UNCHOSEN = "\0";
const NOT_TEXT = /\.(xls[xmb]?|ods|numbers|parquet|pq|gz|zip|pdf|png|jpe?g)$/i;

const columns = {
  period: select("Period column", []),
  arm: select("Arm column", []),
  visitors: select("Visitors column", []),
  conversions: select("Conversions column", []),
  total: select("Or an amount", []),
  squares: select("Its squares", []),
  settled: select("Settled column", []),
};
const options = {
  every: select("Cut times to", [["", "Leave them"], ["day", "The day"], ["hour", "The hour"]]),
  decimal: select("Decimal mark", [["", "As the numbers show"], [".", "Point"], [",", "Comma"]]),
};
const encoding = select("Encoding",
  [["utf-8", "UTF-8"], ["windows-1252", "Windows-1252"], ["utf-16le", "UTF-16"]]);
const choices = { ...columns, ...options };

/** The reader's message, in the page's words. */
function worded({ loc: [, column], msg }) {
  const text = msg
    .replace(", or set that to '' to pool", ", or choose “None” to pool")
    .replace(" or `total`", ` or “${columns.total.dataset.name}”`)
    .replace(/ or, if they are two arms.*/, "")
    .replace(/with (the option )?`(\w+)`/g, (all, _, name) =>
      (name in choices ? `under “${choices[name].dataset.name}”` : all))
    .replace("the option `every`", `“${options.every.dataset.name}”`)
    .replaceAll("`", "");
  return column in columns ? `${column[0].toUpperCase()}${column.slice(1)}: ${text}` : `The table ${text}`;
}

export function createSource() {
  /** The file that the table came from, with the `layout` to read it in, and whether it `isRead`. */
  let current = null;
  const table = createTable(takeText);
  const picker = html("input", {
    type: "file", accept: ".csv,.tsv,.txt,text/csv", hidden: true, "data-local": true,
    onchange() {
      if (picker.files.length) takeFile(picker.files[0]);
      picker.value = "";
    },
  });
  const [name, reading] = [html("strong", {}), html("span", { class: "hint" })];
  const mapping = html("details", { id: "mapping", oninput: choose },
    html("summary", {}, html("bdi", {}, name), " ", reading),
    html("div", { class: "pairs" }, [...Object.values(choices), encoding].map((input) => field(input))));
  const button = (text, onclick, style) => html("button", { type: "button", class: style, onclick }, text);
  const origin = html("div", { class: "field", hidden: true }, mapping);
  const zone = html("div", { class: "zone field" },
    html("p", {}, html("strong", {}, "Drop a CSV, or paste cells"), " from a spreadsheet."),
    html("p", { class: "hint" }, "Totals for each period and arm, or a row for each visitor."),
    html("div", { class: "beside" },
      button("Open a file", () => picker.click(), "primary"),
      button("Start empty", () => takeRows(EMPTY)),
      button("Sample", () => takeRows(SAMPLE))),
    picker);
  const element = html("section", { class: "panel" }, zone, origin, table.element,
    html("div", { class: "field cancel" }, button("Back to the table", () => replaced(null))));
  const notice = html("p", { id: "sample", class: "notice" },
    "This is a made-up sample. Put in your own table, or edit any cell.");

  function setCurrent(source) {
    current = source;
    origin.hidden = !source;
    table.element.hidden = false;
  }

  function replaced(source) {
    setCurrent(source);
    edited(element, true);
  }

  function takeRows(rows) {
    table.load(rows);
    replaced(null);
  }

  function takeFile(file) {
    [name.textContent, reading.textContent, encoding.value, mapping.open] = [file.name, "", "utf-8", false];
    for (const input of Object.values(columns)) setOptions(input, []);
    replaced({ file });
  }

  function takeText(text) {
    const cells = cellsOf(text);
    if (isHeaded(cells)) takeFile(new File([text], PASTED));
    else if (table.loadCells(cells)) replaced(null);
    else return false;
    return true;
  }

  function choose({ target }) {
    if (target === encoding) return void (current = { file: current.file });
    if (target.value && target === columns.total) columns.conversions.value = "";
    if (target.value && target === columns.conversions) columns.total.value = columns.squares.value = "";
    const layout = Object.fromEntries(Object.entries(choices).map(([key, { value }]) =>
      [key, value === UNCHOSEN || (key in options && !value) ? null : value]));
    current = { file: current.file, layout };
  }

  const refusal = (message, target = origin) => new Refusal([{ target, message }]);

  async function textOf(file) {
    if (NOT_TEXT.test(file.name)) {
      throw refusal("This is not a CSV file. Save it as CSV, or copy its cells and paste them here.");
    }
    if (file.size > MOST_BYTES) {
      throw refusal(`The playground reads up to ${MOST_BYTES / 1e6} MB. For more, run “gapweight report”.`);
    }
    const bytes = await file.arrayBuffer()
      .catch(() => Promise.reject(refusal("This cannot be opened as a file.")));
    try {
      return new TextDecoder(encoding.value, { fatal: true }).decode(bytes);
    } catch {
      mapping.open = true;
      throw refusal(`the file is not ${encoding.selectedOptions[0].text} text; choose how it was saved`, encoding);
    }
  }

  function showLayout({ headings, layout, fault }) {
    const offered = [["", "None"], ...[...new Set(headings)].filter(Boolean).map((text) => [text, text])];
    for (const [key, input] of Object.entries(choices)) {
      // A period that was never chosen stays so, or a time column would be pooled unasked.
      const open = key === "period" && layout.period === null && fault;
      if (key in columns) setOptions(input, open ? [[UNCHOSEN, "Choose…"], ...offered] : offered);
      input.value = layout[key] ?? (open ? UNCHOSEN : "");
    }
    const taken = Object.keys(columns).filter((key) => layout[key]).map((key) =>
      `${key} from “${layout[key]}”`);
    reading.textContent = [...taken, layout.every && `by the ${layout.every}`].filter(Boolean).join(", ");
  }

  /** Reads the file into the table, unless it is there already. */
  async function read(signal) {
    const source = current;
    if (source && !source.isRead) {
      table.element.hidden = notice.hidden = true;
      const body = { text: await textOf(source.file), layout: source.layout };
      const reply = await explained(post("playground/table", body, signal),
        (_, message) => ({ target: origin, message }));
      showLayout(reply);
      if (reply.fault) {
        mapping.open = true;
        const { loc: [, column], msg } = reply.fault;
        throw msg.startsWith("this column is missing, so")
          ? refusal("choose its heading", columns[column]) : refusal(worded(reply.fault));
      }
      table.loadModel(reply.table);
      table.element.hidden = false;
      source.isRead = true;
    }
    notice.hidden = !table.isSample();
  }

  /** A paste outside any text field. A spreadsheet puts a picture of the cells beside their text. */
  function paste({ target, clipboardData }) {
    const [text, [file]] = [clipboardData.getData("text"), clipboardData.files];
    if (target.matches("[type=text], [type=password]") || !(text || file)) return;
    if (!takeText(text)) takeFile(text.includes("\t") || !file ? new File([text], PASTED) : file);
  }

  const whileShown = (type, listener) => addEventListener(type, (event) => element.isConnected && listener(event));
  whileShown("paste", paste);
  whileShown("drop", (event) => {
    zone.classList.remove("over");
    if (event.dataTransfer.files.length) {
      event.preventDefault();
      takeFile(event.dataTransfer.files[0]);
    }
  });
  whileShown("dragover", (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    zone.classList.add("over");
  });
  whileShown("dragleave", () => zone.classList.remove("over"));

  return {
    element,
    notice,
    table,
    read,
    restore(rows, keys) {
      table.load(rows, keys);
      setCurrent(null);
    },
  };
}
