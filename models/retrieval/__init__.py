"""Finding a query's candidates, at a cost that does not grow with the catalogue."""
