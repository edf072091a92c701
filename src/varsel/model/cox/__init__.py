"""Cox's proportional-hazards model of the time to an event."""
