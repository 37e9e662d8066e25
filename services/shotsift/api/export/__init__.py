"""Works out what an export holds."""
