"""What runs inside the job's own processes during a trial."""
