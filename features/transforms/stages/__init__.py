"""What the workers do, in order: staging, merging, splitting, statistics, trust, coclicks."""
