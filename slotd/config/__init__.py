"""The job file: YAML in, a plan or errors with lines out."""
