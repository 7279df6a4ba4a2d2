"""Files and frames as the rows of a job."""
