// Shows a request that was answered, and its reply, ready to copy.

import { address, hasApiKey } from "../api.js";
import { html, tabs } from "../dom.js";
import { asCurl, asJson, asPython } from "./snippets.js";

const VIEWS = {
  curl: (route, { request }) => asCurl(request, address(route), hasApiKey()),
  Python: (route, { request }) => asPython(request, route),
  Reply: (_, { reply }) => asJson(reply),
};

/** `show` takes a {request, reply} for each of `routes`. */
export function createCode(routes = ["decide"]) {
  let [route, view, exchanges] = [routes[0], "curl", null];
  const text = html("pre", { tabindex: 0, role: "region", "aria-label": "Code" });
  const status = html("span", { class: "hint", role: "status" });

  function draw() {
    text.textContent = VIEWS[view](route, exchanges[route]);
    status.textContent = "";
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

  const group = (label, names, choose) => html("div",
    { role: "radiogroup", "aria-label": label, onchange: draw }, tabs(names, names[0], choose));
  const paths = routes.map((name) => `/${name}`);

  return {
    element: html("section", { id: "code", class: "panel result", "data-local": true },
      html("div", { class: "toolbar" },
        html("h2", {}, "The request"),
        routes.length > 1 && group("Route", paths, (path) => (route = path.slice(1))),
        group("View", Object.keys(VIEWS), (name) => (view = name)),
        status,
        html("button", { type: "button", onclick: copy }, "Copy")),
      text),
    show(answered) {
      exchanges = answered;
      draw();
    },
  };
}
