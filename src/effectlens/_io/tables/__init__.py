"""Tables as people save them: bytes, then rows of text, then a header and its columns, then types."""
