// FrozenLake as a `tabular_mdp`, by Gymnasium's rules, and where a policy goes on it.
//
// A map is a list of equally long strings of S (start), F (frozen), H (hole) and G (goal).

// Left, down, right and up, as changes of row and column.
const MOVES = [[0, -1], [1, 0], [0, 1], [-1, 0]];

/** On slippery ice, a move is as likely to go to either side as ahead. */
export function lakeModel(map, slippery, horizon) {
  const [cells, width] = [[...map.join("")], map[0].length];
  const within = (value, length) => Math.min(Math.max(value, 0), length - 1);
  const moved = (state, [down, right]) =>
    within(Math.floor(state / width) + down, map.length) * width + within(state % width + right, width);
  const turns = slippery ? [3, 0, 1] : [0];
  const transitions = { state: [], action: [], next: [], probability: [], reward: [] };
  const terminal = [];
  cells.forEach((cell, state) => {
    if ("HG".includes(cell)) return terminal.push(state);
    for (const action of MOVES.keys()) {
      for (const turn of turns) {
        const next = moved(state, MOVES[(action + turn) % 4]);
        transitions.state.push(state);
        transitions.action.push(action);
        transitions.next.push(next);
        transitions.probability.push(1 / turns.length);
        transitions.reward.push(cells[next] === "G" ? 1 : 0);
      }
    }
  });
  const initial = cells.indexOf("S");
  return { kind: "tabular_mdp", horizon, initial, terminal, return_range: 1, transitions };
}

/** [H + 1][S]: the chance of standing on each cell after h moves. An episode ends only once. */
export function occupancy({ initial, transitions }, policy) {
  const steps = [policy[0].map((_, state) => Number(state === initial))];
  for (const actions of policy) {
    const [now, later] = [steps.at(-1), actions.map(() => 0)];
    transitions.state.forEach((state, i) => {
      if (transitions.action[i] !== actions[state]) return;
      later[transitions.next[i]] += now[state] * transitions.probability[i];
    });
    steps.push(later);
  }
  return steps;
}
