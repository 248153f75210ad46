"""HOSR: Liu et al., "Modelling High-Order Social Relations for Item Recommendation", IEEE TKDE."""
