"""Moving all state out of a deployment and into another, through one file."""
