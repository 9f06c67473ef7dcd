import assert from "node:assert/strict";
import { afterEach, test } from "node:test";

import { ErrorCode, OpenFeature, ProviderEvents, ProviderStatus } from "@openfeature/server-sdk";
import { type Assignment, Client } from "gapweight";
import { GapweightProvider } from "gapweight/openfeature";

import { even, experiment, hangUp, ledBy, proxy, until, visitors } from "./service.js";

afterEach(() => OpenFeature.clearProviders());

test("flags of each type give the visitor's arm, with its propensity and period", async (t) => {
  const checkout = experiment(t);
  const flag = <T>(name: string, on: T, off: T) =>
    ({ experiment: experiment(t, { name, request: () => even(["on", "off"]) }), values: { on, off } });
  const [banner, price, theme] = [flag("banner", true, false), flag("price", 9, 0), flag("theme", { a: 1 }, { a: 2 })];
  await OpenFeature.setProviderAndWait(new GapweightProvider([checkout, banner, price, theme]));
  const flags = OpenFeature.getClient();
  for (const targetingKey of visitors(20)) {
    const context = { targetingKey };
    const { value, variant, reason, flagMetadata } = await flags.getStringDetails("checkout", "?", context);
    const { arm, propensity, period } = await checkout.assign(targetingKey);
    assert.deepEqual([value, variant, reason, flagMetadata], [arm, arm, "SPLIT", { propensity, period }]);
    const isOn = async (each: { experiment: typeof checkout }) =>
      (await each.experiment.assign(targetingKey)).arm === "on";
    assert.equal(await flags.getBooleanValue("banner", false, context), await isOn(banner));
    assert.equal(await flags.getNumberValue("price", -1, context), await isOn(price) ? 9 : 0);
    assert.deepEqual(await flags.getObjectValue("theme", {}, context), { a: await isOn(theme) ? 1 : 2 });
  }
});

test("a visitor who gets the default is not exposed", async (t) => {
  const exposures: Assignment[] = [];
  const onExposure = (e: Assignment) => exposures.push(e);
  await OpenFeature.setProviderAndWait(new GapweightProvider([
    experiment(t, { onExposure }),
    { experiment: experiment(t, { name: "partial", onExposure }), values: { control: 1, blue: 2 } },
  ]));
  const [flags, ada] = [OpenFeature.getClient(), { targetingKey: "ada" }];
  const details = await Promise.all([
    flags.getNumberDetails("absent", -1, ada),
    flags.getNumberDetails("checkout", -1, {}),
    flags.getNumberDetails("checkout", -1, ada),
    flags.getNumberDetails("partial", -1, ada),
  ]);
  assert.deepEqual(details.map(({ value, errorCode }) => [value, errorCode]), [
    [-1, ErrorCode.FLAG_NOT_FOUND], [-1, ErrorCode.TARGETING_KEY_MISSING],
    [-1, ErrorCode.TYPE_MISMATCH], [-1, ErrorCode.TYPE_MISMATCH],
  ]);
  assert.deepEqual(exposures, []);
});

test("the status follows the service, and flags resolve while it is stale", async (t) => {
  const gate = await proxy(t);
  gate.fault = hangUp;
  let request = even();
  const checkout = experiment(t, {
    client: new Client(gate.url, { attempts: 1 }), request: () => request, refreshSeconds: 0.01, onError() {},
  });
  await assert.rejects(OpenFeature.setProviderAndWait(new GapweightProvider([checkout])));
  const flags = OpenFeature.getClient();
  const value = (targetingKey: string) => flags.getStringValue("checkout", "default", { targetingKey });
  assert.deepEqual([flags.providerStatus, await value("ada")], [ProviderStatus.ERROR, "default"]);

  gate.fault = undefined;
  await until(() => flags.providerStatus === ProviderStatus.READY);
  gate.fault = hangUp;
  await until(() => flags.providerStatus === ProviderStatus.STALE);
  assert.notEqual(await value("bo"), "default");

  let changed: unknown;
  flags.addHandler(ProviderEvents.ConfigurationChanged, (details) => (changed = details?.flagsChanged));
  [gate.fault, request] = [undefined, ledBy("blue")];
  await until(() => changed);
  assert.deepEqual([changed, flags.providerStatus], [["checkout"], ProviderStatus.READY]);
  await OpenFeature.close();
  await assert.rejects(checkout.refresh(), /closed/);
});
