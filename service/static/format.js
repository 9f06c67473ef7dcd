// Numbers for display. `readNumber` reads them back, but for bounds such as <1%.

/** Three significant digits. */
export function number(value, digits = 3) {
  const size = Math.abs(value);
  if (size === 0) return "0";
  if (size < 1e-5 || size >= 1e9) return value.toExponential(digits - 1).replace(/\.?0*e\+?/, "e");
  return value.toLocaleString("en-US", { maximumSignificantDigits: digits });
}

export const percent = (value, digits) => `${number(100 * value, digits)}%`;

export const count = (value) => Math.round(value).toLocaleString("en-US");

/** The size of a lift, as the report's sentence writes it. */
export const lift = (value) =>
  (value < 0.01 ? percent(value, 2) : value < 1 ? `${(100 * value).toFixed(1)}%` : `${count(100 * value)}%`);

export const signed = (value, write) => (value > 0 ? "+" : value < 0 ? "−" : "") + write(Math.abs(value));

/** `value` to three digits, by `Math.floor` or `Math.ceil`, so that a limit that is shown can be typed. */
export function rounded(value, round) {
  const [digits, exponent] = value.toExponential(12).split("e");
  return Number(`${round(Number(`${digits}e2`))}e${exponent - 2}`);
}

/** An estimated probability, which is never shown as certain. */
export const chance = (value) => (value < 0.01 ? "<1%" : value > 0.99 ? ">99%" : `${Math.round(100 * value)}%`);

/** A probability. Only exactly 0 and exactly 1 are shown as 0% and 100%. */
export function share(value) {
  if (value === 0 || value === 1) return percent(value);
  if (value < 0.001) return "<0.1%";
  return value > 0.999 ? ">99.9%" : `${(100 * value).toFixed(1)}%`;
}
