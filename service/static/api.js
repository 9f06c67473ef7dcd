// Calls the service that served this page. The API key lives here and nowhere else.

const PATIENCE_S = 30;

let apiKey = "";

export const setApiKey = (key) => (apiKey = key);
export const hasApiKey = () => apiKey !== "";

/** The address of a route, without any user name or password from the page's own. */
export const address = (route) => new URL(route, location.origin + location.pathname).href;

/** Anything but an answer. `status` is 0 where none came. */
export class Failure extends Error {
  constructor(message, status = 0, detail = []) {
    super(message);
    Object.assign(this, { status, detail });
  }
}

/** The reply to `body`. Once `signal` is aborted it always throws, so no stale reply gets out. */
export async function post(route, body, signal) {
  const headers = { "Content-Type": "application/json" };
  if (apiKey) headers.Authorization = `Bearer ${apiKey}`;
  const timeout = AbortSignal.timeout(1000 * PATIENCE_S);
  const options = { method: "POST", headers, body: JSON.stringify(body) };
  const response = await fetch(address(route), { ...options, signal: AbortSignal.any([signal, timeout]) })
    .catch(() => null);
  const reply = await response?.json().catch(() => null);
  signal.throwIfAborted();
  if (response?.ok && reply) return reply;
  if (timeout.aborted) throw new Failure(`The service did not answer within ${PATIENCE_S} seconds.`);
  if (!response) throw new Failure("The service cannot be reached.");
  const detail = Array.isArray(reply?.detail) ? reply.detail : [];
  const reason = detail.length ? `: ${detail[0].msg}` : "";
  throw new Failure(`The service answered ${response.status}${reason}.`, response.status, detail);
}
