// Shows the request that was answered, and its reply, ready to copy.

import { address, hasApiKey } from "./api.js";
import { html, tabs } from "./dom.js";
import { asCurl, asJson, asPython } from "./snippets.js";

const VIEWS = {
  curl: ({ request }) => asCurl(request, address("decide"), hasApiKey()),
  Python: ({ request }) => asPython(request),
  Reply: ({ reply }) => asJson(reply),
};

/** Fills `panel`, and returns the function that shows an exchange in it. */
export function createCode(panel) {
  let [view, exchange] = ["curl", null];
  const text = html("pre", { tabindex: 0, role: "region", "aria-label": "Code" });
  const status = html("span", { class: "hint", role: "status" });

  function show() {
    text.textContent = VIEWS[view](exchange);
    status.textContent = "";
  }

  function choose(name) {
    view = name;
    show();
  }

  async function copy() {
    try {
      await navigator.clipboard.writeText(text.textContent);
      status.textContent = "Copied";
    } catch { // Browsers keep the clipboard from pages served over plain HTTP by another host.
      getSelection().selectAllChildren(text);
      status.textContent = "Selected: press Ctrl+C or ⌘C";
    }
  }

  panel.append(
    html("div", { class: "toolbar" },
      html("h2", {}, "The request"),
      html("div", { role: "radiogroup", "aria-label": "View" }, tabs(Object.keys(VIEWS), view, choose)),
      status,
      html("button", { type: "button", onclick: copy }, "Copy")),
    text);

  return (request, reply) => {
    exchange = { request, reply };
    show();
  };
}
