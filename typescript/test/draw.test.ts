import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";

import { draw, GapweightError } from "gapweight";

import { uniforms } from "../src/draw.js";
import { client, visitors } from "./service.js";

test("the published vectors", () => {
  const vectors = JSON.parse(readFileSync("../docs/draw_vectors.json", "utf8"));
  assert.ok(vectors.length > 10);
  for (const { key, slot, ids, probabilities, u, index } of vectors) {
    assert.deepEqual(uniforms(key, ids ?? [...probabilities.keys()], slot), u);
    assert.equal(draw(key, probabilities, ids, slot), index);
  }
});

test("a local draw is the service's", async () => {
  const model = { kind: "bandit" as const, means: [0.5, 0.3, 0.9, 0.2], ids: ["a", "größe", "off", -12] };
  const replies = await client.decideBatch(
    visitors(2000).map((key) => ({ model, gamma: 5, key, guardrails: { excluded: ["off"] } })));
  for (const reply of replies) {
    assert.ok("choice" in reply);
    assert.equal(draw(reply.key, reply.probabilities!, reply.ids), reply.choice.index);
  }
});

test("what is no distribution is refused", () => {
  const calls: Parameters<typeof draw>[] = [
    ["", [1]], ["k", []], ["k", [30, 70]], ["k", [NaN, 1]], ["k", [-0.5, 1.5]],
    ["k", [0.5, 0.5], ["a"]], ["k", [0.5, 0.5], ["a", "a"]], ["k", [0.5, 0.5], [1.5, 2 ** 60]],
  ];
  for (const call of calls) assert.throws(() => draw(...call), GapweightError, String(call));
});
