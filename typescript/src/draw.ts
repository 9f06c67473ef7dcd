// The keyed draw of docs/draw.md: an exponential race between the decisions, run on hashes.

import xxhash from "xxhash-wasm";

import { GapweightError } from "./errors.js";
import type { Id } from "./types.js";

const { h64 } = await xxhash();
const SUM_TOLERANCE = 1e-6;

/**
 * The index that `key` draws, exactly as the service would draw it.
 *
 * @param key Fixes the draw. Start it with the experiment's name.
 * @param probabilities One for each decision, summing to 1.
 * @param ids The reply's `ids`, where it has them. An integer beyond 2⁵³ must be a `bigint`.
 * @param slot The place in a slate, from 0. Each slot draws independently.
 */
export function draw(
  key: string,
  probabilities: readonly number[],
  ids?: readonly (Id | bigint)[] | null,
  slot = 0,
): number {
  if (typeof key !== "string" || !key) throw new GapweightError("`key` must be text, and not empty");
  const names = ids ?? [...probabilities.keys()];
  checkDistribution(probabilities, names);
  const times = uniforms(key, names, slot).map((u, a) => -Math.log(u) / Math.abs(probabilities[a]!));
  return times.reduce((first, time, a) => (time < times[first]! ? a : first), 0);
}

/** Each decision's u, strictly between 0 and 1. */
export function uniforms(key: string, ids: readonly (Id | bigint)[], slot: number): number[] {
  const hashed = h64(key, BigInt(slot));
  return ids.map((id) => {
    const word = mix(hashed ^ mix(typeof id === "string" ? h64(id) : BigInt(id)));
    return (Number(word >> 12n) + 0.5) / 2 ** 52;
  });
}

export function checkDistribution(probabilities: readonly number[], ids: readonly (Id | bigint)[]) {
  const sum = probabilities.reduce((total, p) => total + p, 0);
  if (!(Math.abs(sum - 1) <= SUM_TOLERANCE && probabilities.every((p) => p >= 0))) {
    throw new GapweightError("`probabilities` must be numbers from 0 to 1 that sum to 1");
  }
  if (ids.length !== probabilities.length || new Set(ids).size < ids.length) {
    throw new GapweightError("`ids` must hold one distinct id for each of the probabilities");
  }
  if (!ids.every((id) => typeof id === "string" || typeof id === "bigint" || Number.isSafeInteger(id))) {
    throw new GapweightError("`ids` must be strings or integers, with a bigint beyond 2⁵³");
  }
}

/** One step of SplitMix64. */
function mix(x: bigint): bigint {
  const stir = (y: bigint, shift: bigint, factor: bigint) =>
    BigInt.asUintN(64, (y ^ (y >> shift)) * factor);
  const stepped = BigInt.asUintN(64, x + 0x9e3779b97f4a7c15n);
  return stir(stir(stir(stepped, 30n, 0xbf58476d1ce4e5b9n), 27n, 0x94d049bb133111ebn), 31n, 1n);
}
