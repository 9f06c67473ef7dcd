// Calls to the service, with a timeout and retries.

import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";

import { GapweightError, InvalidRequest, milliseconds, ServiceError } from "./errors.js";
import type {
  Analysis, AnalyzeRequest, DecideRequest, Decision, Fault, ListedDecision, ListedRequest, Report,
  ReportRequest, Schemas,
} from "./types.js";

export interface ClientOptions {
  /** The service's API key, where it has one. */
  apiKey?: string;
  /** For a whole call, retries included. By default 65, a little past the service's deadline. */
  timeoutSeconds?: number;
  /** The most times that a request is sent, after a network failure, 429, 502 or 503. By default 3. */
  attempts?: number;
}

const REFUSED = [400, 413, 422];
const PASSING = [undefined, 429, 502, 503];
const FIRST_PAUSE_MS = 50;
const LONGEST_PAUSE_MS = 5000;

/** Each method resolves to the reply, or rejects with `InvalidRequest` or `ServiceError`. */
export class Client {
  readonly #base: URL;
  readonly #headers: Record<string, string> = { "content-type": "application/json" };
  readonly #timeout: number;
  readonly #attempts: number;

  /** @param url The service's address, with any path prefix. */
  constructor(url: string, { apiKey, timeoutSeconds = 65, attempts = 3 }: ClientOptions = {}) {
    // Checked here because the errors of `fetch` would quote a password or a key.
    const base = URL.canParse(url) ? new URL(url) : undefined;
    if (!base || !/^https?:$/.test(base.protocol) || base.username || base.password) {
      throw new GapweightError("`url` must start with http:// or https://, and hold no password");
    }
    if (apiKey !== undefined) {
      if (!/^[ -~]+$/.test(apiKey.trim())) {
        throw new GapweightError("`apiKey` must be printable ASCII, and not empty");
      }
      this.#headers.authorization = `Bearer ${apiKey.trim()}`;
    }
    if (!(attempts >= 1)) throw new GapweightError("`attempts` must be at least 1");
    base.pathname = base.pathname.replace(/\/?$/, "/");
    this.#base = base;
    this.#timeout = milliseconds("timeoutSeconds", timeoutSeconds);
    // The service then stops in time for its 504 to arrive, and solves for nobody who has left.
    this.#headers["gapweight-deadline"] = String(Math.max(0.8 * timeoutSeconds, timeoutSeconds - 2));
    this.#attempts = attempts;
  }

  /** `POST /decide`. `signal` ends the call early. */
  decide(request: ListedRequest, signal?: AbortSignal): Promise<ListedDecision>;
  decide(request: DecideRequest, signal?: AbortSignal): Promise<Decision>;
  async decide(request: DecideRequest, signal?: AbortSignal): Promise<Decision> {
    const sent = keyed(request);
    return answerTo(sent, await this.#post<Decision>("decide", sent, "choice", signal));
  }

  /** `POST /decide/batch`. A request that is refused leaves its error in its place. */
  async decideBatch(
    requests: readonly DecideRequest[], signal?: AbortSignal,
  ): Promise<(Decision | InvalidRequest)[]> {
    const body = { requests: requests.map(keyed) };
    const reply = await this.#post<Schemas["BatchReply"]>("decide/batch", body, "results", signal);
    return reply.results.map((row, i) =>
      ("detail" in row ? new InvalidRequest(row.detail) : answerTo(body.requests[i], row)));
  }

  /** `POST /analyze`. */
  analyze(request: AnalyzeRequest, signal?: AbortSignal): Promise<Analysis> {
    return this.#post("analyze", request, "curve", signal);
  }

  /** `POST /report`. */
  report(request: ReportRequest, signal?: AbortSignal): Promise<Report> {
    return this.#post("report", request, "arms", signal);
  }

  /** `mark` is a field of every true reply, which tells it from a proxy's page. */
  async #post<T>(route: string, request: object, mark: keyof T, caller?: AbortSignal): Promise<T> {
    const url = new URL(route, this.#base);
    const timeout = AbortSignal.timeout(this.#timeout);
    const signal = caller ? AbortSignal.any([caller, timeout]) : timeout;
    const options = { method: "POST", headers: this.#headers, body: encode(request), signal };
    for (let attempt = 1; ; attempt++) {
      let pause = FIRST_PAUSE_MS * 2 ** (attempt - 1) * (0.5 + Math.random());
      try {
        const response = await fetch(url, options);
        pause += 1000 * (Number(response.headers.get("retry-after")) || 0);
        return read(response.status, await response.text(), mark);
      } catch (cause) {
        if (cause instanceof InvalidRequest) throw cause;
        const why = timeout.aborted ? `within ${this.#timeout / 1000} s` : `(${rootOf(cause)})`;
        const error = cause instanceof ServiceError ? cause
          : new ServiceError(`no reply from the service at ${url.host} ${why}`, undefined, { cause });
        const again = attempt < this.#attempts && pause <= LONGEST_PAUSE_MS;
        if (!again || !PASSING.includes(error.status)) throw error;
        await sleep(pause, undefined, { signal }).catch(() => Promise.reject(error));
      }
    }
  }
}

/** The key is chosen here, not by the service, so that every attempt gives the same draw. */
function keyed(request: DecideRequest): DecideRequest {
  return { ...request, key: request.key ?? randomUUID() };
}

/** A cache or a proxy that mixed up replies would otherwise hand out another caller's decision. */
function answerTo(request: DecideRequest | undefined, decision: Decision): Decision {
  if (decision.key === request?.key) return decision;
  throw new ServiceError("the reply is for another request's key", 200);
}

/** JSON would turn a NaN into null, which means absent, and so drop a guardrail unseen. */
function encode(request: object): string {
  const paths = new Map<unknown, Fault["loc"]>();
  return JSON.stringify(request, function (this: unknown, name, value) {
    if (value === null || typeof value === "string" || Number.isFinite(value)) return value;
    const loc = paths.get(this)?.concat(Array.isArray(this) ? Number(name) : name) ?? ["body"];
    if (typeof value === "number" || typeof value === "bigint") {
      const msg = `must be a finite number, not ${typeof value === "number" ? value : "a bigint"}`;
      throw new InvalidRequest([{ loc, msg, type: "finite_number" }]);
    }
    paths.set(value, loc);
    return value;
  });
}

function read<T>(status: number, text: string, mark: keyof T): T {
  const document = parsed(text);
  if (status === 200 && document?.[mark] !== undefined) return document;
  const reason: unknown = document?.detail?.[0]?.msg;
  if (reason && REFUSED.includes(status)) throw new InvalidRequest(document.detail);
  throw new ServiceError(`HTTP ${status}: ${reason ?? "the reply is not from Gapweight"}`, status);
}

function parsed(text: string) {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

function rootOf(error: unknown): string {
  return error instanceof Error && error.cause ? rootOf(error.cause) : String(error);
}
