"""What the atlas learns from catalogues: its own parameters, and each survey's calibration."""
