"""Scorecards that a person typed or changed in a file of points. docs/editing-scorecards.md has its form."""
