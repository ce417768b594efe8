"""What the outside says. Only a source's own package knows what its replies or files look like."""
