collect_ignore = ["make.py"]  # it imports the release, not this tree
