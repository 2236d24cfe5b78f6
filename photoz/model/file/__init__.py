"""The model file: what is stored, how, and the steps from each earlier format."""
