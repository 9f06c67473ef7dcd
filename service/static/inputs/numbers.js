// Reads numbers as people type them. Text that could mean two things is refused, not guessed at.

export class Unreadable extends Error {}

const GROUPED = /^[1-9]\d{0,2}([,\p{Zs}_'’])\d{3}(?:\1\d{3})*$/u;
const PARTS = /^([+-]?)([\d,\s_'’]*?)(?:\.(\d*))?(?:e([+-]?\d{1,4}))?\s*(%?)$/i;
const CURRENCY = /^\p{Sc}\s*|\s*\p{Sc}$/u;

const EXAMPLES = {
  count: "a whole number, such as 1,200",
  share: "a number, such as 0.03 or 3%",
  money: "an amount, such as 12.50",
  plain: "a number, such as 1,200 or 0.5",
};

/** The value of `text`, where `unit` is a key of EXAMPLES. Throws `Unreadable`. */
export function readNumber(text, unit) {
  const trimmed = text.trim().replaceAll("−", "-");
  const bare = unit === "money" ? trimmed.replace(CURRENCY, "") : trimmed;
  // "1,250%" is far likelier to mean 1.25% than 1250%, so it does not pass as grouped.
  if (/^[+-]?[\d.]*,\d+\s*%?$/.test(bare) && !GROUPED.test(bare.replace(/^[+-]/, ""))) {
    throw new Unreadable("use a point for decimals, and commas only between thousands");
  }
  const [, sign, whole = "", fraction = "", exponent, percent] = PARTS.exec(bare) ?? [];
  const digits = GROUPED.test(whole) ? whole.replace(/\D/g, "") : whole;
  if (!/^\d+$/.test(digits + fraction) || (percent && unit !== "share")) {
    throw new Unreadable(`must be ${EXAMPLES[unit]}`);
  }
  // Moving the exponent keeps 1.1% at exactly 0.011, which dividing by 100 would not.
  const value = Number(`${sign}0${digits}.${fraction}e${(exponent ?? 0) - (percent ? 2 : 0)}`);
  if (!Number.isFinite(value)) throw new Unreadable("is too large");
  if (value === 0 && /[1-9]/.test(digits + fraction)) throw new Unreadable("is too close to 0");
  if (unit === "count") checkCount(value, fraction.length === 3 && !exponent);
  return value + 0; // Not -0.
}

/** In much of the world 12.000 is twelve thousand, so it may not pass as twelve. */
function checkCount(value, looksGrouped) {
  if (value < 0) throw new Unreadable("cannot be negative");
  if (!Number.isInteger(value) || looksGrouped) throw new Unreadable(`must be ${EXAMPLES.count}`);
  if (!Number.isSafeInteger(value)) throw new Unreadable("is too large");
}
