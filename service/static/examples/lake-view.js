// Draws a policy on the lake, over the whole episode or at one step.

import { html } from "../dom.js";
import * as format from "../format.js";
import { occupancy } from "./lake-model.js";

const ARROWS = ["←", "↓", "→", "↑"];
const NAMES = { S: "start", H: "hole", G: "goal" };

const sum = (values) => values.reduce((total, value) => total + value, 0);

/** The move made most on a cell, or undefined where the policy never stands. */
function commonMove(state, policy, steps) {
  const taken = ARROWS.map((_, a) => sum(policy.map((row, h) => (row[state] === a) * steps[h][state])));
  return taken.some(Boolean) ? taken.indexOf(Math.max(...taken)) : undefined;
}

/**
 * For each cell on the route of a walk that never slips, the move that leaves it for good.
 * A policy with time to spare may idle against a wall or go in circles, which is left out.
 */
function route(policy, steps) {
  const path = steps.map((step) => step.indexOf(1)).filter((state) => state >= 0);
  const moves = [];
  for (let h = path.lastIndexOf(path[0]); h < path.length - 1; h = path.lastIndexOf(path[h + 1])) {
    moves[path[h]] = policy[h][path[h]];
  }
  return moves;
}

/** For each cell, its expected visits and its move. */
function wholeEpisode(policy, steps, moves) {
  return policy[0].map((_, state) => {
    const weight = sum(steps.map((step) => step[state]));
    const text = weight && weight < 0.01 ? "<0.01" : weight.toFixed(2);
    return { action: moves[state], weight, text };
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
    html("label", { class: "beside", "data-local": true }, "Step", slider),
    caption,
    lake,
  ];
  let draw;

  return (map, model, policy) => {
    const steps = occupancy(model, policy);
    const slips = model.transitions.probability[0] < 1;
    const moves = slips ? policy[0].map((_, state) => commonMove(state, policy, steps)) : route(policy, steps);
    slider.max = policy.length;
    draw = () => {
      const h = slider.value - 1;
      slider.ariaValueText = h < 0 ? "whole episode" : `step ${h + 1}`;
      caption.textContent = h < 0
        ? `Whole episode: each cell's expected visits, and ${slips ? "the move made there most" : "the route"}.`
        : `Step ${h + 1} of ${policy.length}: the chance of being on each cell, and the move made.`;
      const cells = h < 0 ? wholeEpisode(policy, steps, moves) : oneStep(policy[h], steps[h]);
      lake.replaceChildren(grid(map, cells));
    };
    draw();
    return elements;
  };
}
