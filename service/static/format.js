// Numbers for display. `readNumber` reads all of them back, but for the bounds in `share`.

/** Three significant digits. */
export function number(value, digits = 3) {
  const size = Math.abs(value);
  if (size === 0) return "0";
  if (size < 1e-5 || size >= 1e9) return value.toExponential(digits - 1).replace(/\.?0*e\+?/, "e");
  return value.toLocaleString("en-US", { maximumSignificantDigits: digits });
}

export const percent = (value) => `${number(100 * value)}%`;

/** A probability. Only exactly 0 and exactly 1 are shown as 0% and 100%. */
export function share(value) {
  if (value === 0 || value === 1) return percent(value);
  if (value < 0.001) return "<0.1%";
  return value > 0.999 ? ">99.9%" : `${(100 * value).toFixed(1)}%`;
}
