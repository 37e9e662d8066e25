"""Wires the services together, in one process or over a cluster."""
