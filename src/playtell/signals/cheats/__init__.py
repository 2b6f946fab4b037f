"""Signs of cheat software in a person's play: movement, joined with the shots, hits, kills and jumps among actions."""
