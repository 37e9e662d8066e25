"""Takes batches of video files into the pipeline, and follows their progress."""
