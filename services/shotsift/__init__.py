"""shotsift indexes broadcast video and finds shots from a description."""
