"""`lint`'s search of an edited workload for secrets and personal data."""
