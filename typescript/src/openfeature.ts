// Experiments as OpenFeature flags. The flag's key is the experiment's name.

import {
  type EvaluationContext, FlagNotFoundError, type JsonValue, OpenFeatureEventEmitter, type Provider,
  ProviderEvents, type ResolutionDetails, StandardResolutionReasons, TargetingKeyMissingError,
  TypeMismatchError,
} from "@openfeature/server-sdk";

import type { Experiment } from "./experiment.js";
import { available } from "./split.js";

export interface Flag {
  experiment: Experiment;
  /** The flag's value for each arm. Without it, the value is the arm's id as a string. */
  values?: Record<string, JsonValue>;
}

/** It starts its experiments when it is set, and closes them when OpenFeature closes. */
export class GapweightProvider implements Provider {
  readonly metadata = { name: "gapweight" };
  readonly runsOn = "server";
  readonly events = new OpenFeatureEventEmitter();
  readonly #flags: Map<string, Flag>;
  readonly #failing = new Set<string>();

  constructor(flags: readonly (Experiment | Flag)[]) {
    const all = flags.map((flag) => ("experiment" in flag ? flag : { experiment: flag }));
    this.#flags = new Map(all.map((flag) => [flag.experiment.name, flag]));
    for (const { experiment } of all) this.#watch(experiment);
  }

  async initialize(): Promise<void> {
    await Promise.all([...this.#flags.values()].map(({ experiment }) => experiment.start()));
  }

  async onClose(): Promise<void> {
    await Promise.all([...this.#flags.values()].map(({ experiment }) => experiment.close()));
  }

  resolveBooleanEvaluation(key: string, _: boolean, context: EvaluationContext) {
    return this.#resolve<boolean>(key, "boolean", context);
  }

  resolveStringEvaluation(key: string, _: string, context: EvaluationContext) {
    return this.#resolve<string>(key, "string", context);
  }

  resolveNumberEvaluation(key: string, _: number, context: EvaluationContext) {
    return this.#resolve<number>(key, "number", context);
  }

  resolveObjectEvaluation<T extends JsonValue>(key: string, _: T, context: EvaluationContext) {
    return this.#resolve<T>(key, "object", context);
  }

  async #resolve<T>(key: string, type: string, context: EvaluationContext): Promise<ResolutionDetails<T>> {
    const flag = this.#flags.get(key);
    if (!flag) throw new FlagNotFoundError(`no experiment is named ${JSON.stringify(key)}`);
    if (!context.targetingKey) throw new TargetingKeyMissingError("`targetingKey` names the visitor");
    const { experiment, values } = flag;
    const valueOf = (arm: string) => {
      const value = values ? values[arm] : arm;
      if (typeof value === type) return value as T;
      throw new TypeMismatchError(`the arm ${JSON.stringify(arm)} has no ${type} value`);
    };
    // Before the draw, so that no exposure is recorded for a visitor who gets the default.
    if (experiment.split) available(experiment.split).forEach(valueOf);
    const { arm, propensity, period } = await experiment.assign(context.targetingKey);
    return {
      value: valueOf(arm),
      variant: arm,
      reason: StandardResolutionReasons.SPLIT,
      flagMetadata: { propensity, period },
    };
  }

  /** The provider is stale while any experiment's last refresh has failed. */
  #watch(experiment: Experiment): void {
    let period = experiment.split?.period;
    experiment.subscribe((outcome) => {
      if (outcome instanceof Error) {
        this.#failing.add(experiment.name);
        const event = experiment.split ? ProviderEvents.Stale : ProviderEvents.Error;
        return this.events.emit(event, { message: outcome.message });
      }
      if (this.#failing.delete(experiment.name) && !this.#failing.size) {
        this.events.emit(ProviderEvents.Ready);
      }
      if (period && period !== outcome.period) {
        this.events.emit(ProviderEvents.ConfigurationChanged, { flagsChanged: [experiment.name] });
      }
      period = outcome.period;
    });
  }
}
