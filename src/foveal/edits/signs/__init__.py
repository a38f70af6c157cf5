"""Signs of disease that are drawn into real pictures, and their shams."""
