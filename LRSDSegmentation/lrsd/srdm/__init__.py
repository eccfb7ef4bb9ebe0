"""SRDM, the sparse representation-based deformation model."""
