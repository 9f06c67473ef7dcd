import type { Fault } from "./types.js";

/** The base of every error that this package throws. */
export class GapweightError extends Error {
  override name = "GapweightError";
}

/** The service refused the request's content. Sending it again would not help. */
export class InvalidRequest extends GapweightError {
  override name = "InvalidRequest";

  /** @param detail Up to ten faults, as the service reports them. */
  constructor(readonly detail: Fault[]) {
    super(detail.map(({ loc, msg }) => `${loc.slice(1).join(".") || "request"}: ${msg}`).join("; "));
  }
}

/** The service gave no answer, for a reason other than the request's content. */
export class ServiceError extends GapweightError {
  override name = "ServiceError";

  /** @param status The HTTP status, or undefined where no reply came. */
  constructor(message: string, readonly status?: number, options?: ErrorOptions) {
    super(message, options);
  }
}

/** Refuses a setting that no timer can hold. Node would run such a timer at once. */
export function milliseconds(name: string, seconds: number): number {
  if (!(seconds > 0 && seconds <= 1e6)) {
    throw new GapweightError(`\`${name}\` must be above 0, and at most 1,000,000`);
  }
  return Math.ceil(1000 * seconds);
}
