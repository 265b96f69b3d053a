"""Each module is a benchmark that prints Markdown tables. `python -m benchmarks` runs the headline ones."""

import os

# As a real broker runs: fully compiled, and with room enough to collect its garbage seldom.
os.environ.setdefault("KAFKA_JVM", "-Xms2g -Xmx2g -Xmn1536m -XX:+UseSerialGC -XX:+AlwaysPreTouch")
