// The real service that pytest starts, and a proxy before it that a test can break.

import { once } from "node:events";
import { createServer, request, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import type { TestContext } from "node:test";

import {
  Client, Experiment, type ExperimentOptions, fromRows, type ListedRequest, MemoryAssignments,
} from "gapweight";

export function setting(name: string): string {
  const value = process.env[name];
  if (!value) throw new Error(`${name} is not set; run these tests with pytest tests/typescript`);
  return value;
}

export const client = new Client(setting("GAPWEIGHT_URL"));
export const IDS = ["control", "blue", "green"];
export const visitors = (count: number) => Array.from({ length: count }, (_, i) => `visitor-${i}`);

/** A request in which `leader` is far ahead. */
export function ledBy(leader: string, ids = IDS): ListedRequest {
  const rows = ids.map((arm) => ({ arm, visitors: 2000, conversions: arm === leader ? 300 : 200 }));
  return { model: fromRows(rows, ids) };
}

export const even = (ids = IDS): ListedRequest => ({ model: fromRows([], ids) });

export function experiment(t: TestContext, options: Partial<ExperimentOptions> = {}): Experiment {
  const assignments = new MemoryAssignments();
  const made = new Experiment({ name: "checkout", client, request: () => even(), assignments, ...options });
  t.after(() => made.close());
  return made;
}

export const hangUp: RequestListener = (incoming) => incoming.socket.destroy();

/** Serves the service under `/prefix`. While `fault` is set, that answers in its place. */
export async function proxy(t: TestContext) {
  const state = { url: "", calls: 0, fault: undefined as RequestListener | undefined };
  const server = createServer((incoming, outgoing) => {
    state.calls++;
    if (state.fault) return state.fault(incoming, outgoing);
    const url = setting("GAPWEIGHT_URL") + incoming.url!.slice("/prefix".length);
    incoming.pipe(request(url, { method: "POST", headers: incoming.headers }, (reply) =>
      reply.pipe(outgoing.writeHead(reply.statusCode!, reply.headers))));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  state.url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/prefix`;
  return state;
}

export async function until(condition: () => unknown): Promise<void> {
  for (let tries = 0; !condition(); tries++) {
    if (tries === 6000) throw new Error(`never true: ${condition}`);
    await new Promise((resolve) => setTimeout(resolve, 5));
  }
}
