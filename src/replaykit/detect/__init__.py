"""What a value or a field name looks like."""
