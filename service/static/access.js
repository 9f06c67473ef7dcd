// Asks for the API key, once the service has answered 401.

import { hasApiKey, setApiKey } from "./api.js";
import { showFaults } from "./inputs/faults.js";

export function createAccess(form, onKey) {
  const element = form.querySelector("input");
  const refuse = (message) => showFaults(form, [{ target: element, message }]);

  form.addEventListener("submit", (event) => {
    event.preventDefault();
    const key = element.value.trim();
    if (!/^[ -~]+$/.test(key)) return refuse("A key is one or more ASCII characters.");
    setApiKey(key);
    onKey();
  });

  return {
    ask() {
      if (hasApiKey()) refuse("The service refused this key.");
      if (!form.hidden) return;
      form.hidden = false;
      element.focus();
    },
    accepted() {
      if (form.hidden) return;
      if (form.contains(document.activeElement)) document.querySelector("#examples :checked").focus();
      showFaults(form, []);
      element.value = "";
      form.hidden = true;
    },
  };
}
