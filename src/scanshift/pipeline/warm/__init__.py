"""Local jobs start as forks of a process that has imported their libraries already, which saves seconds a job."""
