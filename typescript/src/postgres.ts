import type { Assignment, AssignmentStore } from "./assignments.js";

/** What is needed of a `Pool` from the package `pg`. */
export interface Queryable {
  query(text: string, values?: unknown[]): Promise<{ rows: any[] }>;
}

/** Keeps assignments in the table `gapweight_exposures`, which is then the log of exposures too. */
export class PostgresAssignments implements AssignmentStore {
  constructor(private readonly database: Queryable) {}

  /** Creates the table, unless it exists. Replicas may call this at the same moment. */
  async createTable(): Promise<void> {
    await this.database.query(`
      SELECT pg_advisory_xact_lock(hashtext('gapweight_exposures'));
      CREATE TABLE IF NOT EXISTS gapweight_exposures (
        experiment text NOT NULL,
        visitor text NOT NULL,
        redraws integer NOT NULL,
        arm text NOT NULL,
        propensity double precision NOT NULL,
        period text NOT NULL,
        split_asked_at timestamptz NOT NULL,
        exposed_at timestamptz NOT NULL DEFAULT now(),
        PRIMARY KEY (experiment, visitor, redraws)
      )`);
  }

  async get(experiment: string, visitor: string): Promise<Assignment | undefined> {
    const { rows: [row] } = await this.database.query(
      `SELECT experiment, visitor, arm, propensity, period, split_asked_at AS "splitAskedAt", redraws
       FROM gapweight_exposures WHERE experiment = $1 AND visitor = $2
       ORDER BY redraws DESC LIMIT 1`,
      [experiment, visitor],
    );
    return row && { ...row, splitAskedAt: new Date(row.splitAskedAt).toISOString() };
  }

  async add(assignment: Assignment): Promise<boolean> {
    const { experiment, visitor, redraws, arm, propensity, period, splitAskedAt } = assignment;
    const { rows } = await this.database.query(
      `INSERT INTO gapweight_exposures
         (experiment, visitor, redraws, arm, propensity, period, split_asked_at)
       VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT DO NOTHING RETURNING 1`,
      [experiment, visitor, redraws, arm, propensity, period, splitAskedAt],
    );
    return rows.length > 0;
  }
}
