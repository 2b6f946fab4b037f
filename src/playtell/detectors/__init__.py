"""Features in, findings out. A detector fits, scores and explains, and knows no signal by name."""
