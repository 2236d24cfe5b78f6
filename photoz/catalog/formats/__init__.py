"""One reader a format, each giving a `Table`."""
