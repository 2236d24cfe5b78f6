"""The example catalogue: galaxies of the atlas, seen through real filters with a survey's noise."""
