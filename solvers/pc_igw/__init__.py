"""Policy cover inverse gap weighting (PC-IGW), for a tabular MDP.

A cover holds, for each step, state and action, the policy that visits it most for what it gives
up. The cover's policies are then weighted by their gaps. `cover` states the program.

- `dp.DynamicCovers` finds covers by dynamic programming, with the kernels of `sweep`.
- `lp.LinearCovers` finds them by the linear programs of `program`.
- `limited.LimitedCovers` does so under a limit on the expected cost.
- `certificate` bounds the worst case of the weighted cover.
- `budget.BudgetSearch` finds the γ at which exploring costs a given amount.
"""
