"""Arrays in, rules out. Nothing here knows of events, Kafka or time."""
