"""A synthetic world for the demo, the tests and the benchmarks. It proves plumbing and speed, never accuracy."""

from playtell.simulation.world import World, write_world

__all__ = ["World", "write_world"]
