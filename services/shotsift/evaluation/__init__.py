"""TRECVID's files and measures."""
