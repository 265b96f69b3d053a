"""Route, Visit and Count: plain objects over batches, with no Kafka, clock or disk."""
