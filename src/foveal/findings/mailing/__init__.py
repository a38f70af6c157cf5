"""A study as it may be mailed: with numbers in place of whatever can identify a patient."""
