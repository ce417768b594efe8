"""Works out the rows that each reading command prints."""
