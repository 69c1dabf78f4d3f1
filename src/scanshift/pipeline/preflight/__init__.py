"""Before any job: starting a study, and finding what is wrong with one."""
