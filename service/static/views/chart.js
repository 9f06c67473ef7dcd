// Axes, lines and dots in SVG, drawn at the size they are shown so that text stays legible.

import { html, svg } from "../dom.js";
import * as format from "../format.js";

const LEAST_WIDTH = 240;
const MARGIN = { top: 10, right: 28, bottom: 38, left: 58 };

/** An axis is {ticks, share, value}: `share` maps a value into [0, 1], and `value` maps it back. */
export function linearAxis(values, mostSteps = 5) {
  const [least, most] = [Math.min(...values), Math.max(...values)];
  const rough = (most - least > 1e-9 * Math.abs(most) ? most - least : Math.abs(most) || 1) / mostSteps;
  const decade = 10 ** Math.floor(Math.log10(rough));
  const step = decade * [1, 2, 5, 10].find((factor) => factor * decade >= rough);
  const first = Math.floor(least / step);
  const count = Math.max(Math.ceil(most / step) - first, 1);
  return {
    ticks: Array.from({ length: count + 1 }, (_, i) => (first + i) * step),
    share: (value) => (value / step - first) / count,
    value: (share) => (first + share * count) * step,
  };
}

export function exactAxis(least, most, step) {
  return {
    ticks: Array.from({ length: Math.floor((most - least) / step) + 1 }, (_, i) => least + i * step),
    share: (value) => (value - least) / (most - least),
  };
}

export function logAxis(values, mostTicks) {
  const [low, high] = [Math.log10(Math.min(...values)), Math.log10(Math.max(...values))];
  const step = Math.ceil((high - low) / mostTicks);
  const count = Math.floor((high - Math.ceil(low)) / step) + 1;
  return {
    ticks: Array.from({ length: count }, (_, i) => Number(`1e${Math.ceil(low) + i * step}`)),
    share: (value) => (Math.log10(value) - low) / (high - low),
    value: (share) => 10 ** (low + share * (high - low)),
  };
}

/**
 * `series` is a list of {name, style, line, dots}, where the last two are lists of [x, y].
 * `marker` is an x to mark, `onPick` gets the x of a click, and `keyed` adds a legend.
 */
export function chart(
  { width, height = 210, label, x, xTitle, y, yText, series, marker, onPick, keyed = true },
) {
  const [left, right] = [MARGIN.left, width - MARGIN.right];
  const [top, bottom] = [MARGIN.top, height - MARGIN.bottom];
  const across = (value) => left + (right - left) * x.share(value);
  const up = (value) => bottom - (bottom - top) * y.share(value);
  const upright = (style, at) => svg("line", { class: style, x1: at, x2: at, y1: top, y2: bottom });

  function pick(event) {
    const at = event.clientX - event.currentTarget.getBoundingClientRect().left;
    onPick(x.value(Math.min(Math.max((at - left) / (right - left), 0), 1)));
  }

  const plot = svg("svg",
    {
      class: onPick ? "chart pickable" : "chart", viewBox: `0 0 ${width} ${height}`,
      role: "img", "aria-label": label, onclick: onPick && pick,
    },
    y.ticks.flatMap((tick) => [
      svg("line", { class: "grid", x1: left, x2: right, y1: up(tick), y2: up(tick) }),
      svg("text", { x: left - 8, y: up(tick) + 4, "text-anchor": "end" }, yText(tick)),
    ]),
    x.ticks.flatMap((tick) => [
      upright("grid", across(tick)),
      svg("text", { x: across(tick), y: bottom + 16 }, format.number(tick)),
    ]),
    svg("text", { x: (left + right) / 2, y: height - 4 }, xTitle),
    marker !== undefined && upright("marker", across(marker)),
    series.map(({ style, line = [], dots = [] }) => svg("g", { class: style },
      svg("polyline", { points: line.map(([a, b]) => `${across(a)},${up(b)}`).join(" ") }),
      dots.map(([a, b]) => svg("circle", { cx: across(a), cy: up(b), r: 4 })))));

  return html("div", {}, keyed && legend(series), plot);
}

export const legend = (series, look = "") => html("ul", { class: `legend ${look}` },
  series.map(({ name, style }) => html("li", { class: style }, name)));

/** A column for each row of `shares`, in room for `count` of them, with the last series lowest. */
export function stacked(shares, count, series, label) {
  const top = (row, a) => row.slice(0, a).reduce((sum, share) => sum + share, 0);
  const layer = ({ style }, a) => svg("path", {
    class: style,
    d: `M0,1${shares.map((row, i) => `V${top(row, a)}H${i + 1}`).join("")}V1Z`,
  });
  return svg("svg",
    { class: "stacked", viewBox: `0 0 ${count} 1`, preserveAspectRatio: "none", role: "img", "aria-label": label },
    series.map(layer));
}

/**
 * Returns the function that fills `panel`. That takes another, from the width to the elements,
 * which is called again whenever the width changes.
 */
export function sized(panel) {
  let [build, drawnAt] = [null, 0];

  function innerWidth() {
    const { paddingLeft, paddingRight } = getComputedStyle(panel);
    return Math.max(panel.clientWidth - parseFloat(paddingLeft) - parseFloat(paddingRight) || 0, LEAST_WIDTH);
  }

  function draw() {
    const elements = build((drawnAt = innerWidth()));
    // Putting back an element that is already there would take the focus from it.
    if (elements[0] !== panel.firstChild) panel.replaceChildren(...elements);
  }

  addEventListener("resize", () => build && innerWidth() !== drawnAt && draw());
  return (newBuild) => {
    build = newBuild;
    draw();
  };
}
