"""How a model of embeddings learns each task: its examples, its base and its losses."""
