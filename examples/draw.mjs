import xxhash from "xxhash-wasm";
const { h64 } = await xxhash();
const u64 = (x) => BigInt.asUintN(64, x);
const stir = (x, shift, factor) => u64((x ^ (x >> shift)) * factor);
const mix = (x) => stir(stir(stir(u64(x + 0x9e3779b97f4a7c15n), 30n, 0xbf58476d1ce4e5b9n), 27n, 0x94d049bb133111ebn), 31n, 1n);
export function draw(key, probabilities, ids = [...probabilities.keys()], slot = 0) {
  const bits = ids.map((id) => mix(h64(key, BigInt(slot)) ^ mix(typeof id === "string" ? h64(id) : BigInt(id))));
  const times = bits.map((word, a) => -Math.log((Number(word >> 12n) + 0.5) / 2 ** 52) / probabilities[a]);
  return times.reduce((best, time, a) => (time < times[best] ? a : best), 0);
}
