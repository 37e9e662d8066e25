"""Standing queries, and the alerts that they raise."""
