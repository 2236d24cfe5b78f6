"""The parts of training that use the atlas: filters, zero points, tuning and trust."""
