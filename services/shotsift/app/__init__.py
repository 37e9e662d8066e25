"""Settings, and the wiring of the services."""
