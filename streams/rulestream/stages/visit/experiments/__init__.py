"""Visit's part in placements: giving out variants, and keeping the books that the report adds up."""
