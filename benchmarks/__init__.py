"""Timings, beside the plain versions of the published methods where those are at hand."""
