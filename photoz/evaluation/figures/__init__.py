"""The figures of the report. Each function takes a `Report` and, if wanted, a matplotlib axis."""
