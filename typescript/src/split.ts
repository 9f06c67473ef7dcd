import { createHash } from "node:crypto";

import { checkDistribution } from "./draw.js";
import type { Id } from "./types.js";

/** The shares in which new visitors are drawn. It is plain JSON, so it can be saved. */
export interface Split {
  ids: readonly Id[];
  probabilities: readonly number[];
  /** The arms that the request excluded. Any other arm keeps its visitors, even at a share of 0. */
  excluded: readonly Id[];
  /** The split's id. It is a hash of the shares, so replicas that serve the same split agree on it. */
  period: string;
  /** When the split was asked for. */
  askedAt: string;
}

export type Shares = Pick<Split, "ids" | "probabilities"> & Partial<Split>;

const LONG_AGO = new Date(0).toISOString();

export function makeSplit({ ids, probabilities, excluded = [], askedAt = LONG_AGO }: Shares): Split {
  checkDistribution(probabilities, ids);
  // Neither the order of the arms nor one processor's round-off makes another split.
  const shares = ids.map((id, a) => JSON.stringify([id, probabilities[a]!.toPrecision(6)])).sort();
  const period = createHash("sha256").update(shares.join()).digest("hex").slice(0, 16);
  return { ids, probabilities, excluded, period, askedAt };
}

/** The arms that may be shown, as text. */
export function available({ ids, excluded }: Split): string[] {
  const gone = new Set(excluded.map(String));
  return ids.map(String).filter((arm) => !gone.has(arm));
}
