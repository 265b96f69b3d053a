"""The program: command line, file readers, HTTP, evaluation and demo."""
