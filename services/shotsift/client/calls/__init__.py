"""The client's typed methods, a module for each subject."""
