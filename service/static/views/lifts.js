// A report: its sentence, and each arm's effect with its interval.

import { html, table } from "../dom.js";
import * as format from "../format.js";
import { linearAxis } from "./chart.js";

/** `words` maps each of the API's terms in the sentence to the page's. */
export function verdict({ winner, summary }, words) {
  const won = winner !== null;
  const sentence = Object.entries(words).reduce((text, [term, word]) => text.replace(term, word), summary);
  return [
    html("h2", { class: won && "won" }, won ? ["Winner: ", html("bdi", {}, winner)] : "No winner yet"),
    html("p", {}, sentence.replaceAll(" %", "%")),
  ];
}

/** `metric` has a `heading` and an `amount` for the means. `sign` is -1 where lower is better. */
export function lifts({ arms, control, winner, confidence }, metric, sign) {
  const relative = !arms.some((arm) => arm.difference);
  const effectOf = (arm) => arm.difference ?? arm.lift;
  const write = (value) => format.signed(value, relative ? format.lift : format.number);
  const ends = arms.flatMap((arm) => Object.values(effectOf(arm) ?? {})).filter((end) => end !== null);
  const axis = linearAxis(ends.some(Boolean) ? [0, ...ends] : [-0.1, 0.1], 4);

  function plot(effect) {
    const at = (value, open) => (value === null ? open : axis.share(value));
    const drawn = effect && [
      html("span", {
        class: `interval ${effect.lower === null ? "open-low" : ""} ${effect.upper === null ? "open-high" : ""}`,
        "--from": at(effect.lower, 0), "--to": at(effect.upper, 1),
      }),
      effect.estimate !== null && html("span", { class: "estimate", "--at": axis.share(effect.estimate) }),
    ];
    return html("div", { class: "plot", "--zero": axis.share(0), "aria-hidden": "true" }, drawn);
  }

  function figures({ estimate, lower, upper }) {
    const span = lower === null ? (upper === null ? "could be anything" : `at most ${write(upper)}`)
      : upper === null ? `at least ${write(lower)}` : `${write(lower)} to ${write(upper)}`;
    return [html("strong", {}, estimate === null ? "–" : write(estimate)), html("small", {}, span)];
  }

  const ticks = html("div", { class: "ticks", "aria-hidden": "true" },
    axis.ticks.map((tick) => html("span", { "--at": axis.share(tick) },
      format.signed(tick, relative ? format.percent : format.number))));
  const headings = ["Arm", metric.heading, relative ? "Lift" : "Difference",
    `${format.percent(confidence)} interval`, "Chance best"];
  const element = table(headings, arms.map((arm) => [
    [html("bdi", {}, arm.id), html("small", {}, `${format.count(arm.visitors)} visitors`)],
    arm.mean === null ? "–" : metric.amount(arm.mean),
    arm.id === control ? html("small", {}, "the control") : effectOf(arm) && figures(effectOf(arm)),
    plot(effectOf(arm)),
    format.chance(arm.chance_best),
  ]));
  element.className = "lifts";
  element.append(html("tfoot", {}, html("tr", {}, ["", "", "", ticks, ""].map((cell) => html("td", {}, cell)))));
  arms.forEach((arm, i) => {
    const { lower = null, upper = null } = effectOf(arm) ?? {};
    const side = sign * (lower > 0 ? 1 : upper < 0 ? -1 : 0);
    element.tBodies[0].rows[i].className = side > 0 ? "better" : side < 0 ? "worse" : "";
    element.tBodies[0].rows[i].classList.toggle("winner", arm.id === winner);
  });
  return [
    html("h2", {}, "Against the control"),
    html("p", { class: "hint" },
      "Arms are compared within each period. The intervals hold however often you look, " +
      "and one that is clear of 0 is in colour."),
    element,
  ];
}
