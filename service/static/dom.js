// Builds elements. Strings become text nodes, so nothing that a user types is ever markup.

export function html(tag, attributes, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** `onclick` and the like add listeners, and `--name` sets a CSS variable. */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value === undefined || value === false) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name.startsWith("--")) element.style.setProperty(name, value);
    else element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...children.flat().filter(Boolean));
  return element;
}

let count = 0;

export const uniqueId = () => `id-${++count}`;

/** Tells the page of an edit that a button made. Back undoes one that `isNew`, such as a new table. */
export function edited(element, isNew = false) {
  element.dispatchEvent(new CustomEvent("input", { bubbles: true, detail: { isNew } }));
}

/** A table whose first column heads its rows. */
export function table(headings, rows) {
  const row = ([head, ...cells]) =>
    html("tr", {}, html("th", { scope: "row" }, head), cells.map((cell) => html("td", {}, cell)));
  return html("table", {},
    html("thead", {}, html("tr", {}, headings.map((text) => html("th", { scope: "col" }, text)))),
    html("tbody", {}, rows.map(row)));
}

/** A group of radio buttons drawn as tabs. */
export function tabs(names, chosen, onChoose) {
  const group = uniqueId();
  return names.map((name) =>
    html("label", { class: "tab" },
      html("input", {
        type: "radio", name: group, checked: name === chosen, onchange: () => onChoose(name),
      }),
      name));
}
