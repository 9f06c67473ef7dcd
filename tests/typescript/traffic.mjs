// Sends twelve days of visitors through the guide's code, and keeps its own tally of them.
// Blue triples the purchases. Green only brings them forward.

import { draw } from "gapweight";

import { buttonFor, checkout, pool, results, verdict } from "./backend.mjs";

const [DAYS, VISITORS, WINDOW] = [12, 600, 7];
const RATES = { control: 0.15, blue: 0.45, green: 0.15 };
const DELAYS = { control: 3, blue: 3, green: 0 };

await pool.query(process.argv[2]);
const [tallied, splits, first] = [{}, [], new Map()];

async function visit(visitor, day) {
  const arm = await buttonFor(visitor);
  first.set(visitor, arm);
  const buys = draw(`buys/${visitor}`, [1 - RATES[arm], RATES[arm]]) === 1;
  // A buyer buys twice. The others bought before the visit, and buy again after the window.
  const days = buys ? [DELAYS[arm] + 0.01, WINDOW - 0.5] : [-1, WINDOW + 0.5];
  await pool.query(
    "INSERT INTO purchases SELECT $1, now() + unnest($2::float[]) * interval '1 day'", [visitor, days]);
  const age = DAYS - day;
  const row = (tallied[`${checkout.split.period} ${arm} ${age >= WINDOW}`] ??= [0, 0]);
  row[0] += 1;
  row[1] += buys && DELAYS[arm] <= age;
}

/** Moves every event into the past. */
const pass = (time) => pool.query(`
  UPDATE gapweight_exposures SET exposed_at = exposed_at - interval '${time}';
  UPDATE purchases SET at = at - interval '${time}'`);

for (let day = 0; day < DAYS; day++) {
  splits.push((await checkout.refresh()).probabilities);
  await Promise.all(Array.from({ length: VISITORS }, (_, i) => visit(`${day}-${i}`, day)));
  await pass("1445 minutes");
}
await pass("2 hours");

const returning = [...first].slice(0, VISITORS);
const moved = (await Promise.all(returning.map(async ([visitor, arm]) => arm !== await buttonFor(visitor))))
  .filter(Boolean).length;
const { period, arm, settled, visitors, conversions } = await results();
const queried = Object.fromEntries(
  arm.map((_, i) => [`${period[i]} ${arm[i]} ${settled[i]}`, [visitors[i], conversions[i]]]));
console.log(JSON.stringify({ report: await verdict(), tallied, queried, splits, moved }));
await checkout.close();
await pool.end();
