import assert from "node:assert/strict";
import { test } from "node:test";

import { type Assignment, Client, GapweightError, MemoryAssignments } from "gapweight";

import { client, even, experiment, hangUp, IDS, ledBy, proxy, until, visitors } from "./service.js";

test("a visitor gets the service's draw, with no call to it, and is reported once", async (t) => {
  const gate = await proxy(t);
  const exposures: Assignment[] = [];
  const request = () => ({ ...ledBy("blue"), guardrails: { floor: 0.2 } });
  const served = experiment(t, { client: new Client(gate.url), request, onExposure: (e) => exposures.push(e) });
  await served.start();
  const assigned = await Promise.all([...visitors(50), ...visitors(50)].map((v) => served.assign(v)));
  assert.equal(gate.calls, 1);
  assert.deepEqual(assigned, [...exposures, ...exposures]);
  for (const { visitor, arm, propensity, period } of exposures) {
    const { choice } = await client.decide({ ...request(), key: `checkout/${visitor}` });
    assert.deepEqual([arm, propensity, period], [choice.id, choice.propensity, served.split!.period]);
  }
});

test("it refreshes by itself, and a visitor keeps their arm however the split moves", async (t) => {
  let request = ledBy("blue");
  const served = experiment(t, { request: () => request, refreshSeconds: 0.01 });
  await served.start();
  const before = await Promise.all(visitors(200).map((v) => served.assign(v)));
  request = { ...ledBy("green"), guardrails: { floor: 0, cap: { blue: 0 } } };
  await until(() => served.split!.period !== before[0]!.period);
  assert.deepEqual(await Promise.all(visitors(200).map((v) => served.assign(v))), before);
  const later = await Promise.all(visitors(200).map((v) => served.assign(`later-${v}`)));
  assert.ok(before.some(({ arm }) => arm === "blue") && later.every(({ arm }) => arm !== "blue"));
});

test("replicas agree on the id of a split, in any order of its arms", async (t) => {
  const period = async (ids: string[]) =>
    (await experiment(t, { request: () => ledBy("blue", ids) }).refresh()).period;
  assert.equal(await period(IDS), await period(IDS.toReversed()));
  assert.notEqual(await period(IDS), await period([...IDS, "red"]));
});

for (const [how, without] of Object.entries({
  excluded: { ...even(), guardrails: { excluded: ["green"], cap: { blue: 0.2 } } },
  removed: { ...even(["control", "blue"]), guardrails: { cap: { blue: 0.2 } } },
})) {
  test(`only the visitors of an arm that is ${how} are drawn afresh, in the stated shares`, async (t) => {
    let request = even();
    const served = experiment(t, { request: () => request });
    const assignAll = () => Promise.all(visitors(9000).map((v) => served.assign(v)));
    await served.start();
    const before = await assignAll();
    request = without;
    await served.refresh();
    const after = await assignAll();
    assert.deepEqual(after.filter((a) => !a.redraws), before.filter((a) => a.arm !== "green"));
    const moved = after.filter((a) => a.redraws === 1);
    const blue = moved.filter((a) => a.arm === "blue");
    assert.ok(Math.abs(blue.length / moved.length - blue[0]!.propensity) < 0.025);
    request = even();
    await served.refresh();
    assert.deepEqual(await assignAll(), after);
  });
}

test("a replica that has not heard of a new arm leaves its visitors in it", async (t) => {
  const assignments = new MemoryAssignments();
  const behind = experiment(t, { assignments, request: () => even(["control"]) });
  const ahead = experiment(t, { assignments, request: () => even(["new"]) });
  const { askedAt } = await behind.refresh();
  await until(() => Date.now() > Date.parse(askedAt));
  await ahead.start();
  const first = await ahead.assign(7);
  assert.deepEqual(await behind.assign("7"), first);
});

test("the last good split serves while the service is down", async (t) => {
  const gate = await proxy(t);
  const errors: Error[] = [];
  let request = ledBy("blue");
  const served = experiment(t, {
    client: new Client(gate.url, { attempts: 1 }),
    request: () => request,
    refreshSeconds: 0.01,
    onError: (error) => errors.push(error),
  });
  await served.start();
  const { period } = served.split!;
  [gate.fault, request] = [hangUp, ledBy("green")];
  await until(() => errors.length > 2);
  assert.match(errors[0]!.message, /checkout: the split was not refreshed: no reply/);
  assert.equal((await served.assign("ada")).period, period);
  gate.fault = undefined;
  await until(() => served.split!.period !== period);
});

test("a start with the service down serves a saved split, or else known visitors alone", async (t) => {
  const assignments = new MemoryAssignments();
  const earlier = experiment(t, { assignments, request: () => ledBy("blue") });
  await earlier.start();
  const known = await earlier.assign("ada");
  const gate = await proxy(t);
  gate.fault = hangUp;
  const down = { assignments, client: new Client(gate.url, { attempts: 1 }), onError() {}, refreshSeconds: 0.01 };

  const saved = experiment(t, { ...down, fallback: JSON.parse(JSON.stringify(earlier.split)) });
  await saved.start();
  assert.equal((await saved.assign("bo")).period, known.period);

  const bare = experiment(t, down);
  await assert.rejects(bare.start(), /no split yet/);
  assert.deepEqual(await bare.assign("ada"), known);
  await assert.rejects(bare.assign("cy"), /no split yet/);
  gate.fault = undefined;
  await until(() => bare.split);
});

test("a query that hangs is given up, and a slow refresh never replaces a later one", async (t) => {
  const hanging = experiment(t, { request: () => new Promise(() => {}), timeoutSeconds: 0.02 });
  await assert.rejects(hanging.refresh(), /took over 0.02 s/);

  let release = () => {};
  const requests = [new Promise<void>((resolve) => (release = resolve)).then(() => even(["old"])), even(["new"])];
  const served = experiment(t, { request: () => requests.shift()! });
  const slow = served.refresh();
  await served.refresh();
  release();
  assert.deepEqual((await slow).ids, ["new"]);
});

test("an exposure that fails is handed to onError, and close waits for it", async (t) => {
  const errors: (Error & { assignment?: Assignment })[] = [];
  const served = experiment(t, {
    onExposure: () => new Promise((_, reject) => setTimeout(reject, 20, new Error("queue full"))),
    onError: (error) => errors.push(error),
  });
  await served.start();
  const assignment = await served.assign("ada");
  await served.close();
  assert.deepEqual(errors.map((error) => error.assignment), [assignment]);
  await assert.rejects(served.refresh(), /closed/);
});

test("a visitor with no name, and a model with no ids, are refused", async (t) => {
  const served = experiment(t, { request: () => ({ model: { kind: "bandit", means: [1, 2] }, gamma: 1 }) });
  await assert.rejects(served.refresh(), /needs `ids`/);
  for (const visitor of [undefined, "", {}, NaN, 2 ** 60]) {
    await assert.rejects(served.assign(visitor as never), /`visitor` must be/);
  }
  assert.throws(() => experiment(t, { refreshSeconds: Infinity }), GapweightError);
});
