"""The atlas: a statistical model of the spectra of galaxies, quasars and stars.

1. `population` holds its parameters, which are in the rest frame and belong to no survey.
2. `projection` passes them through filters, into the tables of a `view`.
3. `likelihood` weighs an object against those tables, and `posterior` makes PDFs of the result.
4. `learning` fits the parameters, and brings a view to one survey's zero points and population.

`mocks` draws objects from a view, and `restframe` gives an object's spectrum.
"""
