"""Independent arms: the exact DEC of a box of means, and the boxes that data give.

- `box.solve`, `box.solve_rows`: the distribution with the least V(p). `box.certify`: V of any p.
- `intervals.from_counts`, `intervals.from_errors`: the one rule for a box, a γ and a floor.
- `periods.fit`: an experiment's arms, compared within periods, as means and counts.
  `meetings` and `chain` hold its graph of the arms that have shared a period.
- `sequences.Pairs`: confidence sequences for each arm against a reference.
- `standings`: the intervals of a report, its winner, and the chances of being best.
- `identify.shares`: the split that finds a winner soonest.
"""
