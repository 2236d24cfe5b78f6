"""The atlas: a statistical model of the spectra of galaxies, quasars and stars."""
