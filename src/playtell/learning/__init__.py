"""Statistics that know nothing of games, each written once."""
