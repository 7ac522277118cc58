"""The three ways in which many models are kept. `interface` says what each must offer.

- `separate_models`: a finished `Model` for each member.
- `bulk_groups`: groups that were solved side by side, kept as their sums.
- `joint_responses`: responses that were solved by one factorization.

The last two exist for speed. They make a member's `Model` only when it is asked for.
"""
