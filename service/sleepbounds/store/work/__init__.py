"""The work that waits for a worker: jobs, deliveries and calls to the EHR, with their deadlines."""
