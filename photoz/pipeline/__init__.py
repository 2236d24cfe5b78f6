"""From files to files: the streaming loop, its shards, the config, its stages and clusters."""
