"""Resolution of many sources' claims into one record for each supernova."""
