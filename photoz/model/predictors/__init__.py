"""What turns a batch of galaxies into PDFs: the ensemble, the atlas alone, or a distilled copy."""
