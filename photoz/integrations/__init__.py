"""photoz inside other frameworks. Each module is a thin adapter with no logic of its own."""
