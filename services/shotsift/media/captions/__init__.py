"""Reads captions and subtitles.

`reader` gives each track of a video to its decoder, and `sidecars` reads the files beside it. All
of them put their text into the `Captions` of `store`, from which each shot takes its own.
"""
