"""Statistics, verdicts, figures and pages for a results folder. It needs no compiled code."""
