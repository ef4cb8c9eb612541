"""Tables: schemas, Parquet parts and queries."""
