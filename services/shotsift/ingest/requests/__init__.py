"""Works on the files, folders and feeds that were asked for through the API."""
