// The curve from `/analyze`, with the current reply marked on it.

import { chart, linearAxis, logAxis, sized } from "./chart.js";
import { html, table } from "../dom.js";
import * as format from "../format.js";

const SERIES = [
  { name: "Cost of exploring", style: "cost", key: "expected_gap" },
  { name: "Certificate", style: "certificate", key: "value" },
];

/** Fills `panel`, and returns the function that draws a curve in it. */
export function createTradeoff(panel) {
  const [plot, figures] = [html("div", {}), html("div", {})];
  const draw = sized(plot);
  panel.append(
    html("h2", {}, "The trade-off across γ"),
    plot,
    html("details", {}, html("summary", {}, "As a table"), figures));

  return ({ preset, curve, reply, onPick }) => {
    const here = { ...reply, value: reply.certificate.value };
    const pairs = (points, name) =>
      points.filter((point) => point[name] !== null).map((point) => [point.gamma, point[name]]);
    const series = SERIES.map(({ name, style, key }) => (
      { name, style, line: pairs(curve, key), dots: pairs([here], key) }));
    const points = series.flatMap(({ line, dots }) => [...line, ...dots]);
    draw((width) => [chart({
      width, series, onPick,
      label: "The cost of exploring and the certificate, against γ",
      x: logAxis(points.map(([gamma]) => gamma), Math.floor(width / 95)),
      xTitle: "γ (click to set it)",
      y: linearAxis([0, ...points.map(([, value]) => value)]),
      yText: preset.amount,
      marker: reply.gamma,
    })]);
    figures.replaceChildren(table(["γ", "Cost of exploring", "Certificate"], curve.map((point) => [
      format.number(point.gamma),
      preset.amount(point.expected_gap),
      point.value === null ? "none" : preset.amount(point.value),
    ])));
  };
}
