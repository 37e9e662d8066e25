"""What every service runs on: the consumer loop, retries, probes, metrics and shutdown."""
