"""The five published methods, as scorers chosen by `--method`."""
