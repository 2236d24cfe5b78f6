"""Features, neighbour search, density-ratio weights, Q_NN and observing conditions."""
