// Serves an experiment with no call to the service in the request path.

import { once } from "node:events";

import type { Assignment, AssignmentStore } from "./assignments.js";
import type { Client } from "./client.js";
import { draw } from "./draw.js";
import { GapweightError, milliseconds } from "./errors.js";
import { available, makeSplit, type Shares, type Split } from "./split.js";
import type { ListedRequest } from "./types.js";

export interface ExperimentOptions {
  /** Names the experiment in the store, and starts each draw's key. */
  name: string;
  client: Pick<Client, "decide">;
  /** Gives the `/decide` request for the data so far. It is called at each refresh. */
  request: (signal: AbortSignal) => ListedRequest | Promise<ListedRequest>;
  /** Where visitors' arms are kept. */
  assignments: AssignmentStore;
  /** Called once for each new assignment, by the replica that stored it. `assign` does not wait for it. */
  onExposure?: (assignment: Assignment) => unknown;
  /** Hears of each refresh or `onExposure` that fails in the background. By default `console.error`. */
  onError?: (error: Error) => void;
  /** The pause between refreshes. By default 300. */
  refreshSeconds?: number;
  /** The most that one refresh may take, `request` included. By default 120. */
  timeoutSeconds?: number;
  /** Serves until the first refresh succeeds: a saved `split`, or `{ ids, probabilities }`. */
  fallback?: Shares;
}

/** Hears of each refresh: the split that it gave, or why it gave none. */
export type Listener = (outcome: Split | Error) => void;

const FIRST_RETRY_MS = 1000;

export class Experiment {
  readonly name: string;
  readonly #options: ExperimentOptions;
  readonly #interval: number;
  readonly #timeout: number;
  readonly #listeners = new Set<Listener>();
  readonly #exposures = new Set<Promise<unknown>>();
  readonly #closing = new AbortController();
  #split?: Split;
  #started?: Promise<void>;
  #timer?: NodeJS.Timeout;
  #asked = 0;
  #answered = 0;

  constructor(options: ExperimentOptions) {
    const { name, refreshSeconds = 300, timeoutSeconds = 120, fallback } = options;
    if (typeof name !== "string" || !name) throw new GapweightError("`name` must be text, and not empty");
    if (!options.assignments) throw new GapweightError("`assignments` must be a store");
    this.name = name;
    this.#options = options;
    this.#interval = milliseconds("refreshSeconds", refreshSeconds);
    this.#timeout = milliseconds("timeoutSeconds", timeoutSeconds);
    this.#split = fallback && makeSplit(fallback);
  }

  /** The last good split. */
  get split(): Split | undefined {
    return this.#split;
  }

  /**
   * Fetches a split, and keeps it fresh until `close`. It rejects if that leaves no split to
   * serve, and goes on trying even then. Its timer does not keep the process alive.
   */
  async start(): Promise<void> {
    await (this.#started ??= this.#keepFresh(FIRST_RETRY_MS));
    this.#current();
  }

  /** Fetches a split now. If that fails it rejects, and the last good split stays. */
  async refresh(): Promise<Split> {
    const turn = ++this.#asked;
    try {
      const split = await this.#fetch();
      if (turn > this.#answered) [this.#split, this.#answered] = [split, turn];
    } catch (cause) {
      const error = failure(`${this.name}: the split was not refreshed`, cause);
      this.#tell(error);
      throw error;
    }
    this.#tell(this.#current());
    return this.#current();
  }

  /**
   * The visitor's assignment: the one in the store, or else a new draw. Call it when the arm is
   * shown. It rejects if the store fails, or for a new visitor while there is no split.
   */
  async assign(visitor: string | number | bigint): Promise<Assignment> {
    const { assignments } = this.#options;
    const id = visitorId(visitor);
    const held = await assignments.get(this.name, id);
    if (held && !this.#isGone(held)) return held;
    const drawn = this.#draw(id, held ? held.redraws + 1 : 0);
    if (await assignments.add(drawn)) {
      this.#report(drawn);
      return drawn;
    }
    const first = await assignments.get(this.name, id); // A concurrent call stored its own.
    if (first && first.redraws >= drawn.redraws) return first;
    throw new GapweightError(`${this.name}: the store's \`add\` gave false, but \`get\` finds no rival`);
  }

  /** Calls `listener` after each refresh. Returns the function that stops that. */
  subscribe(listener: Listener): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  /** Stops refreshing, and waits for the calls of `onExposure` that are under way. */
  async close(): Promise<void> {
    this.#closing.abort(new GapweightError("the experiment is closed"));
    clearTimeout(this.#timer);
    await Promise.all(this.#exposures);
  }

  /** After a failure it tries again soon, then ever less often. */
  async #keepFresh(retry: number): Promise<void> {
    const error = await this.refresh().then(() => undefined, (error: Error) => error);
    if (this.#closing.signal.aborted) return;
    const [pause, next] = error ? [retry, 2 * retry] : [Infinity, FIRST_RETRY_MS];
    this.#timer = setTimeout(() => this.#keepFresh(next), Math.min(pause, this.#interval)).unref();
    if (error) this.#complain(error);
  }

  async #fetch(): Promise<Split> {
    this.#closing.signal.throwIfAborted();
    const askedAt = new Date().toISOString();
    const stop = new AbortController();
    const { signal } = stop;
    const late = new GapweightError(`it took over ${this.#timeout / 1000} s`);
    const timer = setTimeout(() => stop.abort(late), this.#timeout);
    this.#closing.signal.addEventListener("abort", () => stop.abort(this.#closing.signal.reason), { signal });
    try {
      const stopped = once(signal, "abort").then(() => Promise.reject(signal.reason));
      return await Promise.race([stopped, this.#ask(askedAt, signal)]);
    } finally {
      clearTimeout(timer);
      stop.abort();
    }
  }

  async #ask(askedAt: string, signal: AbortSignal): Promise<Split> {
    const request = await this.#options.request(signal);
    const { ids, probabilities } = await this.#options.client.decide(request, signal);
    if (!ids) throw new GapweightError("the model needs `ids`, so that an arm keeps its name");
    return makeSplit({ ids, probabilities, excluded: request.guardrails?.excluded ?? [], askedAt });
  }

  #current(): Split {
    if (this.#split) return this.#split;
    throw new GapweightError(`${this.name}: there is no split yet; no refresh has succeeded`);
  }

  /** A split older than the visitor's own may only not have heard of their arm yet. */
  #isGone({ arm, splitAskedAt }: Assignment): boolean {
    const split = this.#split;
    if (!split || Date.parse(split.askedAt) < Date.parse(splitAskedAt)) return false;
    return !available(split).includes(arm);
  }

  /** A redraw has a slot of its own. The first race's losers would not win in the stated shares. */
  #draw(visitor: string, redraws: number): Assignment {
    const { ids, probabilities, period, askedAt } = this.#current();
    const index = draw(`${this.name}/${visitor}`, probabilities, ids, redraws);
    const [arm, propensity] = [String(ids[index]), probabilities[index]!];
    return { experiment: this.name, visitor, arm, propensity, period, splitAskedAt: askedAt, redraws };
  }

  #report(assignment: Assignment): void {
    const message = `${this.name}: \`onExposure\` failed`;
    const reported: Promise<unknown> = (async () => this.#options.onExposure?.(assignment))()
      .catch((cause) => this.#complain(Object.assign(failure(message, cause), { assignment })))
      .finally(() => this.#exposures.delete(reported));
    this.#exposures.add(reported);
  }

  #tell(outcome: Split | Error): void {
    for (const listener of this.#listeners) listener(outcome);
  }

  #complain(error: Error): void {
    (this.#options.onError ?? console.error)(error);
  }
}

/** As text, `undefined` or an object would make all such visitors one. */
function visitorId(visitor: unknown): string {
  const named = typeof visitor === "bigint" || Number.isSafeInteger(visitor) ||
    (typeof visitor === "string" && visitor !== "");
  if (!named) throw new GapweightError("`visitor` must be an integer, or text that is not empty");
  return String(visitor);
}

function failure(what: string, cause: unknown): GapweightError {
  return new GapweightError(`${what}: ${cause instanceof Error ? cause.message : cause}`, { cause });
}
