"""Results for each eye and each patient, and so for each OCT volume."""
