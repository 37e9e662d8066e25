"""The second look: a vision-language model checks the best frames of a few shots."""
