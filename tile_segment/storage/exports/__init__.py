"""What users get: tables, reports and models, and where they go."""
