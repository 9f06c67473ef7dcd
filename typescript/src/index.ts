export { type Assignment, type AssignmentStore, MemoryAssignments } from "./assignments.js";
export { Client, type ClientOptions } from "./client.js";
export { draw } from "./draw.js";
export { GapweightError, InvalidRequest, ServiceError } from "./errors.js";
export { Experiment, type ExperimentOptions } from "./experiment.js";
export { PostgresAssignments, type Queryable } from "./postgres.js";
export type { Split } from "./split.js";
export { fromRows, type Row } from "./table.js";
export type * from "./types.js";
