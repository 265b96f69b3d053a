"""What the Kafka benchmarks share: traffic, meters and the peers."""
