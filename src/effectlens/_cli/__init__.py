"""The command line: commands, table reading and model loading."""
