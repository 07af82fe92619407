"""Making a new revision of a stored submission: with late facts, the EHR's facts or today's rules."""
