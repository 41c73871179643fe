"""From a job's points to a score for every edge."""
