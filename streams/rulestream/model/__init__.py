"""The replicated state that ranking reads. Every worker holds a whole copy."""
