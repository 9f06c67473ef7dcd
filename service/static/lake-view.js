// Draws a policy on the lake, over the whole episode or at one step.

import { html } from "./dom.js";
import * as format from "./format.js";
import { occupancy } from "./lake.js";

const ARROWS = ["←", "↓", "→", "↑"];
const NAMES = { S: "start", H: "hole", G: "goal" };

const sum = (values) => values.reduce((total, value) => total + value, 0);

/** For each cell, its expected visits and the action that is taken there most. */
function wholeEpisode(policy, steps) {
  return policy[0].map((first, state) => {
    const taken = ARROWS.map((_, a) =>
      sum(policy.map((row, h) => (row[state] === a) * steps[h][state])));
    const most = Math.max(...taken);
    const weight = sum(steps.map((step) => step[state]));
    const text = weight && weight < 0.01 ? "<0.01" : weight.toFixed(2);
    return { action: most ? taken.indexOf(most) : first, weight, text };
  });
}

function oneStep(actions, chances) {
  return chances.map((weight, s) => ({ action: actions[s], weight, text: format.share(weight) }));
}

function grid(map, cells) {
  const most = Math.max(...cells.map((cell) => cell.weight)) || 1;
  const draw = (letter, { action, weight, text }) =>
    html("td", { class: NAMES[letter], "--heat": Math.sqrt(weight / most) },
      html("span", { class: "name" }, NAMES[letter]),
      !"HG".includes(letter) && html("span", { class: "arrow" }, ARROWS[action]),
      html("span", { class: "visits" }, text));
  return html("table", { class: "lake", "--width": map[0].length }, map.map((row, r) =>
    html("tr", {}, [...row].map((letter, c) => draw(letter, cells[r * row.length + c])))));
}

/** The view's elements, which last, so that its slider keeps its place between replies. */
export function createLakeView() {
  const [lake, caption] = [html("div", { class: "scrolls" }), html("p", { class: "hint" })];
  const slider = html("input", { type: "range", value: 0, oninput: () => draw() });
  const elements = [
    html("h2", {}, "The drawn policy"),
    html("label", { class: "beside" }, "Step", slider),
    caption,
    lake,
  ];
  let draw;

  return (map, model, policy) => {
    const steps = occupancy(model, policy);
    slider.max = policy.length;
    draw = () => {
      const h = slider.value - 1;
      slider.ariaValueText = h < 0 ? "whole episode" : `step ${h + 1}`;
      caption.textContent = h < 0
        ? "Whole episode: each cell's expected visits, and the move made there most."
        : `Step ${h + 1} of ${policy.length}: the chance of being on each cell, and the move made.`;
      const cells = h < 0 ? wholeEpisode(policy, steps) : oneStep(policy[h], steps[h]);
      lake.replaceChildren(grid(map, cells));
    };
    draw();
    return elements;
  };
}
