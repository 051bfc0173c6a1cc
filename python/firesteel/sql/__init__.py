"""DataFrames and SQL: Apache's Spark Connect client, joined to a server inside the driver."""
