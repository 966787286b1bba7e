"""Workflow and settings files: schema, loading and validation."""
