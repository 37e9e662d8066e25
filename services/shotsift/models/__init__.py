"""The encoders. Only this package imports torch."""
