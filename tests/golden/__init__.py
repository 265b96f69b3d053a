"""State that release 0.1.0 wrote, which every later release must open whole."""
