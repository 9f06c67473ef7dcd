// Puts what is wrong beside the field at fault.
//
// A target is an element, or a cell of a grid, which has an `element` and a `label`. A message
// goes at the end of the element's nearest `.field`.

import { Failure } from "../api.js";
import { html, uniqueId } from "../dom.js";
import { readNumber, Unreadable } from "./numbers.js";

const MOST_SHOWN = 4;

/** Inputs that have no answer. A fault is {target, message}. */
export class Refusal extends Error {
  constructor(faults) {
    super(faults[0].message);
    this.faults = faults;
  }
}

/** Reads inputs, and collects what is wrong with them before anything is sent. */
export class Reader {
  faults = [];

  /** NaN where the text cannot be read. */
  number(target, unit) {
    try {
      return readNumber(target.value, unit);
    } catch (error) {
      if (!(error instanceof Unreadable)) throw error;
      this.refuse(target, error.message);
      return NaN;
    }
  }

  refuse(target, message) {
    this.faults.push({ target, message });
  }

  finish() {
    if (this.faults.length) throw new Refusal(this.faults);
  }
}

/**
 * The reply that `call` brings. If the service refuses it, `explain(path, message)` gives each
 * fault in the page's terms.
 */
export async function explained(call, explain) {
  try {
    return await call;
  } catch (error) {
    if (!(error instanceof Failure && error.status === 422 && error.detail.length)) throw error;
    throw new Refusal(error.detail.map(({ loc, msg }) => explain(loc.slice(1), msg.replaceAll("`", ""))));
  }
}

/** Replaces the messages shown within `root`. */
export function showFaults(root, faults) {
  root.querySelectorAll(".fault").forEach((note) => note.remove());
  for (const element of root.querySelectorAll("[aria-invalid]")) {
    element.removeAttribute("aria-invalid");
    element.removeAttribute("aria-describedby");
  }
  for (const { target, message } of faults.slice(0, MOST_SHOWN)) {
    const { element = target, label = target.dataset.name } = target;
    const text = label ? `${label}: ${message}` : message;
    const note = html("p", { class: "fault", role: "alert", id: uniqueId() }, text);
    (element.closest(".field") ?? element).append(note);
    element.setAttribute("aria-invalid", "true");
    element.setAttribute("aria-describedby", note.id);
  }
}
