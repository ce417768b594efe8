"""slurmctld, as slurmrestd shows it: HTTP, tokens, version discovery and the models of its replies."""
