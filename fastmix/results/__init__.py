"""What users get back, with its notes and summaries."""
