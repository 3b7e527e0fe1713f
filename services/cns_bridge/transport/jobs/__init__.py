"""What the transport does for jobs. docs/internals/jobs.md says how the parts fit."""
