"""DANSER: Wu et al., "Dual Graph Attention Networks for Deep Latent Representation of Multifaceted Social Effects
in Recommender Systems", WWW 2019."""
