"""Everything that reads what users bring: documents, schemas, variables, rows and times."""
