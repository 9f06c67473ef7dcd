// Text as a spreadsheet copies it: tabs between cells, and a line for each row.

export function cellsOf(text) {
  const lines = text.replace(/[\r\n]+$/, "").split(/\r\n?|\n/);
  return lines.map((line) => line.split("\t").map((cell) => cell.trim()));
}

const LETTER = /\p{L}/u;
const VALUE = /^([^\p{L}]*\d[^\p{L}]*|true|false|yes|no)$/iu;

/** Whether it is words above values: a table with headings, as cells or as the text of a CSV file. */
export function isHeaded(cells) {
  const isCsv = cells.every((row) => row.length === 1);
  const [first = [], ...rest] = cells
    .map((row) => (isCsv ? row[0].split(/[,;|]/) : row).map((cell) => cell.trim()).filter(Boolean))
    .filter((row) => row.length);
  return first.every((cell) => LETTER.test(cell)) &&
    rest.some((row) => row.length > 1 && row.some((cell) => VALUE.test(cell)));
}
