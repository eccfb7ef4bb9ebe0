"""Finding lesions, given the organ: the network, its candidates and the sparse map."""
