"""The public verbs. The command line and the Python API both call these, and nothing else."""
