import assert from "node:assert/strict";
import { text } from "node:stream/consumers";
import { test } from "node:test";

import { Client, fromRows, GapweightError, InvalidRequest } from "gapweight";

import { client, hangUp, IDS, ledBy, proxy } from "./service.js";

test("each route answers", async () => {
  const { model } = ledBy("blue");
  const { probabilities, ids } = await client.decide({ model });
  assert.equal(ids![probabilities.indexOf(Math.max(...probabilities))], "blue");
  assert.equal((await client.analyze({ model, gammas: [1, 10] })).curve.length, 2);
  assert.ok(model.kind === "experiment");
  assert.equal((await client.report({ model })).winner, "blue");
});

test("the types and the service refuse the same mistakes", async () => {
  // @ts-expect-error: a bandit has `means`.
  await assert.rejects(client.decide({ model: { kind: "bandit", mean: [1] } }), /model\.mean/);
  // @ts-expect-error: there is no such strategy.
  await assert.rejects(client.decide({ ...ledBy("blue"), strategy: "best" }), InvalidRequest);
  const [good, bad] = await client.decideBatch([ledBy("blue"), { ...ledBy("blue"), gamma: -1 }]);
  assert.ok(good && "choice" in good && bad instanceof InvalidRequest);
  assert.deepEqual(bad.detail[0]!.loc.at(-1), "gamma");
});

test("a NaN is refused, where JSON would drop it", async () => {
  await assert.rejects(client.decide({ ...ledBy("blue"), guardrails: { cap: NaN } }), {
    name: "InvalidRequest", message: "guardrails.cap: must be a finite number, not NaN",
  });
});

test("rows are read as drivers give them, and a NULL is no zero", async () => {
  const rows = IDS.map((arm) => ({
    period: new Date(0), arm, visitors: "2000", conversions: arm === "blue" ? 300n : 200n,
  }));
  const [given, clean] = await Promise.all([client.decide({ model: fromRows(rows) }), client.decide(ledBy("blue"))]);
  assert.deepEqual(given.probabilities, clean.probabilities);
  const model = fromRows([...rows, { ...rows[0]!, conversions: null as never }]);
  await assert.rejects(client.decide({ model }), /model\.conversions/);
});

test("a passing failure is retried with the same key, and others are not", async (t) => {
  const gate = await proxy(t);
  let sent = "";
  gate.fault = async (incoming, outgoing) => {
    sent = await text(incoming);
    gate.fault = undefined;
    outgoing.writeHead(503).end();
  };
  const proxied = new Client(gate.url);
  assert.equal((await proxied.decide(ledBy("blue"))).key, JSON.parse(sent).key);

  for (const [fault, calls, expected] of [
    [hangUp, 3, { status: undefined, message: /no reply from the service at 127/ }],
    [(_, outgoing) => outgoing.writeHead(503, { "retry-after": "60" }).end(), 1, { status: 503 }],
    [(_, outgoing) => outgoing.writeHead(504).end(), 1, { status: 504 }],
    [(_, outgoing) => outgoing.end("<h1>Sign in</h1>"), 1, { message: /not from Gapweight/ }],
    [(_, outgoing) => outgoing.end('{"choice": {}, "key": "old"}'), 1, { message: /another request/ }],
  ] satisfies [typeof hangUp, number, object][]) {
    Object.assign(gate, { fault, calls: 0 });
    await assert.rejects(proxied.decide(ledBy("blue")), { name: "ServiceError", ...expected });
    assert.equal(gate.calls, calls);
  }
});

test("a call that hangs is timed out", async (t) => {
  const gate = await proxy(t);
  gate.fault = () => {};
  await assert.rejects(new Client(gate.url, { timeoutSeconds: 0.05 }).decide(ledBy("blue")), /within 0.05 s/);
});

test("the key is sent as a bearer, and no error quotes a secret", async (t) => {
  const gate = await proxy(t);
  let authorization;
  gate.fault = (incoming, outgoing) => {
    authorization = incoming.headers.authorization;
    outgoing.writeHead(401).end();
  };
  await assert.rejects(new Client(gate.url, { apiKey: "secret\n" }).decide(ledBy("blue")), { status: 401 });
  assert.equal(authorization, "Bearer secret");
  const quiet = (error: Error) => error instanceof GapweightError && !error.message.includes("secret");
  assert.throws(() => new Client(gate.url.replace("//", "//me:secret@")), quiet);
  assert.throws(() => new Client(gate.url, { apiKey: "a\nsecret" }), quiet);
  assert.throws(() => new Client("localhost:8000"), quiet);
});
