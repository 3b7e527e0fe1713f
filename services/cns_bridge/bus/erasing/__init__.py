"""Takes text out of a home. docs/internals/journal.md describes the order of the work, and what a crash leaves."""
