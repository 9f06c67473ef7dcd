// The right-hand side of the page: everything that is drawn from a reply.

import { innerWidth } from "./chart.js";
import { createCode } from "./code.js";
import { html } from "./dom.js";
import { summary } from "./summary.js";
import { createTradeoff } from "./tradeoff.js";

const [results, outdated, figures, split, picture, tradeoff, code] =
  ["results", "outdated", "summary", "split", "picture", "tradeoff", "code"]
    .map((id) => document.getElementById(id));

const showCode = createCode(code);
const drawTradeoff = createTradeoff(tradeoff);
let [shown, shownCurve] = [null, null];

export function showReply(preset, request, reply) {
  shown = { preset, request, reply };
  results.hidden = false;
  setOutdated(false);
  figures.replaceChildren(...summary(preset, request, reply));
  split.replaceChildren(html("h2", {}, "The split"), preset.split(request, reply));
  showCode(request, reply);
  drawPicture();
  tradeoff.classList.add("outdated"); // Until `showCurve`.
}

export function showCurve(curve, onPick) {
  shownCurve = { ...shown, curve, onPick };
  tradeoff.hidden = false;
  tradeoff.classList.remove("outdated");
  drawTradeoff(shownCurve);
}

/** Marks the results as no longer those of the inputs. */
export function setOutdated(isOutdated) {
  results.classList.toggle("outdated", isOutdated);
  outdated.hidden = !isOutdated || results.hidden;
}

export function clearResults() {
  shown = shownCurve = null;
  results.hidden = tradeoff.hidden = outdated.hidden = true;
}

function drawPicture() {
  const { preset, request, reply } = shown;
  picture.hidden = !preset.picture;
  const elements = preset.picture?.(request, reply, innerWidth(picture)) ?? [];
  // Putting back an element that is already there would take the focus from it.
  if (elements[0] !== picture.firstChild) picture.replaceChildren(...elements);
}

addEventListener("resize", () => {
  if (shown) drawPicture();
  if (shownCurve) drawTradeoff(shownCurve);
});
