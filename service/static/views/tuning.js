// γ, the cost of exploring and the certificate: their controls, their figures and their curve.
//
// A preset's `amount` writes a reward, `unit` reads one, and `per` says what it is measured in.

import { Failure, post } from "../api.js";
import { html } from "../dom.js";
import { createControls } from "../inputs/controls.js";
import { summary } from "./summary.js";
import { createTradeoff } from "./tradeoff.js";

export function createTuning(preset) {
  const controls = createControls(preset);
  const figures = html("dl", { id: "summary", class: "result", "aria-live": "polite" });
  const tradeoff = html("section", { id: "tradeoff", class: "result", hidden: true });
  const drawTradeoff = createTradeoff(tradeoff);
  let analysis = null;

  /** Shows a reply's figures at once, and resolves when the curve is drawn too. */
  async function show(request, reply, signal) {
    figures.replaceChildren(...summary(preset, request, reply));
    controls.follow(reply, request);
    const { model, strategy, objective, guardrails } = request;
    const problem = { model, strategy, objective, guardrails };
    const text = JSON.stringify(problem); // The curve does not depend on γ, the budget or the key.
    if (analysis?.text !== text) {
      tradeoff.classList.add("outdated");
      try {
        analysis = { text, ...(await post("analyze", problem, signal)) };
      } catch (error) {
        if (error instanceof Failure) error.message = `The trade-off curve is missing. ${error.message}`;
        throw error;
      }
      controls.span(analysis.curve);
    }
    tradeoff.hidden = false;
    tradeoff.classList.remove("outdated");
    drawTradeoff({ preset, curve: analysis.curve, reply, onPick: controls.setGamma });
  }

  return { controls, figures, tradeoff, show };
}
