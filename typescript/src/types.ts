// Names for the types that the build takes from the service's OpenAPI document.

import type { components } from "./api.js";

/** Every object of the API, by its name in the OpenAPI document. */
export type Schemas = components["schemas"];

export type Id = string | number;
export type Fault = Schemas["Fault"];
export type DecideRequest = Schemas["DecideRequest"];
export type Decision = Schemas["Decision"];
/** Any request but one for a `tabular_mdp`, whose policies may be too many to list. */
export type ListedRequest = Omit<DecideRequest, "model"> & {
  model: Exclude<DecideRequest["model"], { kind: "tabular_mdp" }>;
};
export type ListedDecision = Decision & { probabilities: number[]; choice: { propensity: number } };
export type AnalyzeRequest = Schemas["AnalyzeRequest"];
export type Analysis = Schemas["Analysis"];
export type ReportRequest = Schemas["ReportRequest"];
export type Report = Schemas["Report"];
