"""The release's number, apart from the package's front door so that every layer may import it."""

__version__ = "1.1.0"
