import assert from "node:assert/strict";
import { after, test } from "node:test";

import { type Assignment, type AssignmentStore, MemoryAssignments, PostgresAssignments } from "gapweight";
import pg from "pg";

import { even, experiment, IDS, ledBy, setting, visitors } from "./service.js";

const pool = new pg.Pool({ connectionString: setting("DATABASE_URL") });
after(() => pool.end());

const stores: Record<string, () => Promise<AssignmentStore>> = {
  memory: async () => new MemoryAssignments(),
  async PostgreSQL() {
    const store = new PostgresAssignments(pool);
    await Promise.all(IDS.map(() => store.createTable()));
    return store;
  },
};

for (const [kind, open] of Object.entries(stores)) {
  test(`in ${kind}, replicas that race with different splits agree, and one reports`, async (t) => {
    const exposures: Assignment[] = [];
    const shared = { assignments: await open(), onExposure: (e: Assignment) => exposures.push(e) };
    const names = [...visitors(40), "o'brien; --", "用户🙂"];
    let requests = IDS.map((leader) => ledBy(leader));
    const replicas = IDS.map((_, i) => experiment(t, { ...shared, request: () => requests[i]! }));

    for (const redraws of [0, 1]) {
      await Promise.all(replicas.map((replica) => replica.refresh()));
      for (const visitor of names) {
        const seen = await Promise.all([...replicas, ...replicas].map((replica) => replica.assign(visitor)));
        assert.equal(seen[0]!.redraws, redraws);
        assert.deepEqual(seen, seen.map(() => seen[0]));
        assert.deepEqual(exposures.splice(0), [seen[0]]);
      }
      requests = IDS.map(() => even(["red", "white"]));
    }
    assert.equal(await shared.assignments.get("another", names[0]!), undefined);
  });
}

test("a store that fails gives no arm and no exposure", async (t) => {
  const assignments = { get: async () => null, add: () => Promise.reject(new Error("disk full")) };
  const exposures: Assignment[] = [];
  const served = experiment(t, { assignments, onExposure: (e) => exposures.push(e) });
  await served.start();
  await assert.rejects(served.assign("ada"), /disk full/);
  assert.deepEqual(exposures, []);
});
