"""The package version, which the build and every stored file read from here."""

__version__ = "0.2.0"
