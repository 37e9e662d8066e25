"""The calls of the query service, a module for each subject."""
