// Puts what is wrong beside the field at fault.
//
// `data-loc` lists the parts of the request that an element stands for, as in "model.counts.1".
// A message goes at the end of the element's nearest `.field`.

import { html, uniqueId } from "./dom.js";
import { readNumber, Unreadable } from "./numbers.js";

/** Reads inputs, and collects what is wrong with them before anything is sent. */
export class Reader {
  faults = [];

  /** NaN where the text cannot be read. */
  number(input, unit) {
    try {
      return readNumber(input.value, unit);
    } catch (error) {
      if (!(error instanceof Unreadable)) throw error;
      this.refuse(input, error.message);
      return NaN;
    }
  }

  refuse(element, message) {
    this.faults.push({ element, message });
  }
}

/** The faults of a service's refusal, each at the element that comes closest to its `loc`. */
export function locate(form, detail) {
  const elements = [...form.querySelectorAll("[data-loc]")];
  return detail.map(({ loc, msg }) => {
    for (let end = loc.length; end > 1; end--) {
      const path = loc.slice(1, end).join(".");
      const element = elements.find((each) => each.dataset.loc.split(" ").includes(path));
      if (element?.matches("input, textarea")) return { element, message: msg };
      if (element) return { element, message: `\`${loc.slice(1).join(".")}\`: ${msg}` };
    }
    return { element: form.lastElementChild, message: `\`${loc.join(".")}\`: ${msg}` };
  });
}

/** Replaces the messages shown within `form`. */
export function showFaults(form, faults) {
  form.querySelectorAll(".fault").forEach((note) => note.remove());
  for (const element of form.querySelectorAll("[aria-invalid]")) {
    element.removeAttribute("aria-invalid");
    element.removeAttribute("aria-describedby");
  }
  for (const { element, message } of faults) {
    const text = element.dataset.name ? `${element.dataset.name}: ${message}` : message;
    const parts = text.split("`").map((part, i) => (i % 2 ? html("code", {}, part) : part));
    const note = html("p", { class: "fault", role: "alert", id: uniqueId() }, parts);
    (element.closest(".field") ?? element).append(note);
    element.setAttribute("aria-invalid", "true");
    element.setAttribute("aria-describedby", note.id);
  }
}
