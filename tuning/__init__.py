"""All that runs on the workstation: recordings, models, the search, the simulated arm, reports."""
