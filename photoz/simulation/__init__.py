"""The example catalogue: model galaxies seen through real filters, with a survey's noise."""
