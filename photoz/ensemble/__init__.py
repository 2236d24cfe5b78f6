"""Training: folds, stacking, calibration, the single best estimator, the model and its file."""
