"""GDSRec: Chen et al., "GDSRec: Graph-Based Decentralized Collaborative Filtering for Social Recommendation",
IEEE TKDE 2023."""
