"""How good a run is: metrics, forecasts, figures, the report and tomographic n(z)."""
