"""Logs into a running service. Nothing is kept between runs: the service knows what it has by the rows' contents."""
