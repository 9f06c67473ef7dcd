import type { Id, Schemas } from "./types.js";

/** Drivers give a `bigint` or `numeric` column as text, or as a bigint. */
type Amount = number | bigint | string;

/** One row of `GROUP BY period, arm`, under the names of the kind `experiment`. */
export interface Row {
  period?: Id | Date;
  arm: Id;
  visitors?: Amount;
  conversions?: Amount | boolean;
  total?: Amount;
  squares?: Amount;
  settled?: boolean;
}

const NO_ROWS = { arm: [] };
const AMOUNTS = ["visitors", "conversions", "total", "squares"];

/**
 * A query's rows as an `experiment`. A column with another name is passed on for the service to refuse.
 *
 * @param ids Every arm in the reply's order, with those that have no rows yet.
 */
export function fromRows(rows: readonly Row[], ids?: readonly Id[]): Schemas["Experiment"] {
  const names = new Set(rows.flatMap(Object.keys) as (keyof Row)[]);
  const columns = [...names].map((name) => [name, rows.map((row) => {
    const value = row[name];
    // `Number` would read a NULL, or empty text, as 0.
    return AMOUNTS.includes(name) && value != null && value !== "" ? Number(value) : value;
  })]);
  return { kind: "experiment", ...(rows.length ? Object.fromEntries(columns) : NO_ROWS), ids };
}
