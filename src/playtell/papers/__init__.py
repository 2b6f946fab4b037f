"""The five published methods, as detectors chosen by `--method`."""
