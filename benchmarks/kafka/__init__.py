"""Long runs on a real broker, the rig that drives workers, and the peers that run beside them."""
