"""One module for each kind of PDF file."""
