"""Makes records of runs from the rows of jobs and steps, whatever their source."""
