// Calls the service that served this page. The API key lives here and nowhere else.

let apiKey = "";

export const setApiKey = (key) => (apiKey = key);
export const hasApiKey = () => apiKey !== "";

/** The address of a route, without any user name or password from the page's own. */
export const address = (route) => new URL(route, location.origin + location.pathname).href;

/** Anything but an answer. `status` is 0 where the service was not reached. */
export class Failure extends Error {
  constructor(status, detail) {
    const reason = detail?.[0]?.msg;
    const answered = `The service answered ${status}${reason ? `: ${reason}` : ""}.`;
    super(status ? answered : "The service cannot be reached.");
    this.status = status;
    this.detail = Array.isArray(detail) ? detail : [];
  }
}

/** The reply to `body`. Once `signal` is aborted it always throws, so no stale reply gets out. */
export async function post(route, body, signal) {
  const headers = { "Content-Type": "application/json" };
  if (apiKey) headers.Authorization = `Bearer ${apiKey}`;
  const options = { method: "POST", headers, body: JSON.stringify(body), signal };
  const response = await fetch(address(route), options).catch(() => null);
  const reply = await response?.json().catch(() => null);
  signal.throwIfAborted();
  if (response?.ok && reply) return reply;
  throw new Failure(response?.status ?? 0, reply?.detail);
}
