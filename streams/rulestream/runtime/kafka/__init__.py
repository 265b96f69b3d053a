"""The Kafka runtime. `settings` and `topics` import neither Faust nor numba, so clients can use them."""
