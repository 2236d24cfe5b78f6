"""`python -m photoz`."""

import sys

from photoz.cli import main

if __name__ == "__main__":
    sys.exit(main())
