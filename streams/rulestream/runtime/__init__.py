"""The two runtimes that drive the stages: in one process, and on Kafka."""
