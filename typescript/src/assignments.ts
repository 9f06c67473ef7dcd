/** A visitor's arm, as it was first drawn. */
export interface Assignment {
  experiment: string;
  visitor: string;
  /** The arm's id, as text. */
  arm: string;
  /** The exact probability of this draw. */
  propensity: number;
  /** The id of the split that it was drawn from. */
  period: string;
  /** When that split was asked for, in ISO 8601. */
  splitAskedAt: string;
  /** 0, and one more each time that the visitor's arm is gone and another is drawn. */
  redraws: number;
}

/** Where assignments are kept. Every replica must use the same one. */
export interface AssignmentStore {
  /** The visitor's assignment with the most `redraws`, if they have one. */
  get(experiment: string, visitor: string): Promise<Assignment | undefined | null>;
  /**
   * In one atomic step, store `assignment` unless the visitor has one with as many `redraws`.
   * Resolves to whether it was stored.
   */
  add(assignment: Assignment): Promise<boolean>;
}

/** For one process, and for tests. It holds every visitor until the process ends. */
export class MemoryAssignments implements AssignmentStore {
  readonly #latest = new Map<string, Assignment>();

  async get(experiment: string, visitor: string): Promise<Assignment | undefined> {
    return this.#latest.get(JSON.stringify([experiment, visitor]));
  }

  async add(assignment: Assignment): Promise<boolean> {
    const key = JSON.stringify([assignment.experiment, assignment.visitor]);
    const isNew = assignment.redraws > (this.#latest.get(key)?.redraws ?? -1);
    if (isNew) this.#latest.set(key, assignment);
    return isNew;
  }
}
