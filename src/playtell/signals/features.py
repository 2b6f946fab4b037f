"""A team's own per-account totals."""
